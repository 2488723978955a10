-- The globals that a module starts with. Whatever is not named here is out of its reach.

local guard, outbox, threads, task, host_functions = ...
local python, python_plain = guard.python, guard.python_plain

local function copy(source, additions)
  local result = {}
  for key, value in pairs(source) do result[key] = value end
  for key, value in pairs(additions or {}) do result[key] = value end
  return result
end

local function each(iterate)
  return function(items, visit)
    for key, value in iterate(items) do
      local result = visit(key, value)
      if result ~= nil then return result end
    end
  end
end

string.dump = nil

-- With the names that Lua 5.1 had, and 5.4 dropped.
local libraries = {
  coroutine = threads.coroutine,
  task = task,
  utf8 = utf8,
  string = copy(string, { gfind = string.gmatch }),
  table = copy(table, {
    getn = function(items) return #items end,
    maxn = function(items)
      local largest = 0
      for key in pairs(items) do
        if type(key) == "number" and key > largest then largest = key end
      end
      return largest
    end,
    foreach = each(pairs),
    foreachi = each(ipairs),
  }),
  math = copy(math, {
    pow = function(base, exponent) return base ^ exponent end,
    mod = math.fmod,
    cosh = function(number) return (math.exp(number) + math.exp(-number)) / 2 end,
    sinh = function(number) return (math.exp(number) - math.exp(-number)) / 2 end,
    atan2 = math.atan,
    log10 = function(number) return math.log(number, 10) end,
    ldexp = function(mantissa, exponent) return mantissa * 2.0 ^ exponent end,
  }),
  os = {
    clock = os.clock,
    difftime = os.difftime,
    time = function(date) return date and os.time(date) or python_plain("unix_time") end,
    date = function(format, time) return os.date(format, time or python_plain("unix_time")) end,
  },
}

local function speaker(level)
  return function(...)
    local words = table.pack(...)
    for index = 1, words.n do words[index] = tostring(words[index]) end
    outbox.send(level, table.concat(words, " "))
  end
end

local function pemit(object, text)
  if type(text) ~= "string" and type(text) ~= "number" then
    error(("bad argument #2 to 'pemit' (string expected, got %s)"):format(type(text)), 2)
  end
  local send = outbox.is_open and type(object) == "number" and python_plain or outbox.send
  send("pemit", object, tostring(text))
end

local function new_mux()
  local mux = { world = { pemit = pemit } }
  for _, name in ipairs(host_functions) do
    local owner = mux
    for part in name:gmatch("([^.]+)%.") do
      owner[part] = owner[part] or {}
      owner = owner[part]
    end
    owner[name:match("[^.]+$")] = function(...)
      if not outbox.is_open then
        error(("mux.%s cannot be called while modules load"):format(name), 2)
      end
      return python("mux." .. name, ...)
    end
  end
  return mux
end

local basics = {
  _VERSION = _VERSION,
  assert = assert,
  error = error,
  getmetatable = getmetatable,
  ipairs = ipairs,
  next = next,
  pairs = pairs,
  pcall = pcall,
  rawequal = rawequal,
  rawget = rawget,
  rawlen = rawlen,
  rawset = rawset,
  select = select,
  tonumber = tonumber,
  tostring = tostring,
  type = type,
  unpack = table.unpack,
  setmetatable = guard.setmetatable,
  xpcall = guard.xpcall,
  print = speaker("print"),
  warn = speaker("warn"),
  time = function() return python_plain("run_time") end,
  collectgarbage = function(option) return option == "count" and collectgarbage("count") or 0 end,
}

-- All strings share one metatable, yet ("x"):trim() should find the caller's own string.trim.
local string_libraries = {}
getmetatable("").__index = setmetatable(copy(libraries.string), {
  __index = function(_, name)
    local own = string_libraries[debug.getinfo(2, "S").source]
    return own and own[name]
  end,
})
getmetatable("").__metatable = false

local library = {}

function library.new_globals(path)
  local globals = copy(basics, { mux = new_mux() })
  for name, functions in pairs(libraries) do globals[name] = copy(functions) end
  globals._G = globals
  globals.load = function(text, name, _, own) return load(text, name, "t", own or globals) end
  globals.loadstring = globals.load
  string_libraries["@" .. path] = globals.string
  return globals
end

return library
