-- Runs modules' code within the limits, and carries its calls out to Python.
--
-- Each call gets a coroutine, and only coroutines are hooked: the main thread is ours.
-- Memory is capped only while they run, since lupa cannot survive a failed allocation of its own.

local limit, cap_memory, lift_cap, invoke, mailbox = ...

local create, resume, close = coroutine.create, coroutine.resume, coroutine.close
local STRIDE = math.min(1000, limit // 10)
local OVERRUN = ("it ran more than %d instructions (max_instructions)"):format(limit)

local guard = {}
local budget
-- Lua leaves hooks off in a coroutine that a hook ended, so its __close methods must never run.
local overran = setmetatable({}, { __mode = "k" })

local function overrun()
  overran[coroutine.running()] = true
  -- From here on every instruction fails, so no pcall or __close can carry on.
  debug.sethook(overrun, "", 1)
  error(OVERRUN, 0)
end

local function charge(instructions)
  budget.left = budget.left - instructions
  if budget.left < 0 then overrun() end
end

local function tick() charge(STRIDE) end

local function hooked(body)
  local thread = create(body)
  debug.sethook(thread, tick, "", STRIDE)
  return thread
end

local function checked(...)
  charge(0)
  return ...
end

local function uncapped(...)
  lift_cap()
  return ...
end

local function innermost_line(thread)
  for level = 0, 100 do
    local frame = debug.getinfo(thread, level, "Sl")
    if not frame then break end
    if frame.source:sub(1, 1) == "@" then return frame.source:sub(2), frame.currentline end
  end
end

local function attempt(body, ...)
  local outer, thread = budget, hooked(body)
  budget = { left = limit }
  cap_memory()
  local outcome = table.pack(uncapped(resume(thread, ...)))
  if budget.left < 0 then
    outcome = { false, OVERRUN }
  elseif coroutine.status(thread) == "suspended" then
    outcome = { false, "attempt to yield from outside a coroutine" }
  end
  if not outcome[1] then
    outcome.module, outcome.line = innermost_line(thread)
    outcome.traceback = debug.traceback(thread)
    if not overran[thread] then
      cap_memory()
      uncapped(close(thread))
    end
  end
  budget = outer
  return outcome
end

-- Returns { true, results... }, or { false, cause, module =, line =, traceback = }.
function guard.run(body, ...)
  local outcome = attempt(body, ...)
  if not outcome[1] and type(outcome[2]) ~= "string" then
    local described = attempt(tostring, outcome[2])
    outcome[2] = described[1] and described[2] or "an error that cannot be shown"
  end
  return outcome
end

-- Arguments go by the mailbox: lupa ties a value to the coroutine that passed it, which may die.
function guard.python(name, ...)
  mailbox[1] = table.pack(...)
  lift_cap()
  local ok, result = invoke(name)
  mailbox[1] = false
  cap_memory()
  if not ok then error(result, 0) end
  return result
end

function guard.current_call() return budget end

function guard.address_of(value) return ("%p"):format(value) end

function guard.xpcall(body, handler, ...)
  if type(handler) ~= "function" then error("bad argument #2 to 'xpcall' (function expected)", 2) end
  -- The handler of a hook's error would run with hooks off.
  return xpcall(body, function(problem)
    if budget.left < 0 then return problem end
    return handler(problem)
  end, ...)
end

-- So would a finalizer. As in Lua 5.1, a table's __gc is ignored.
function guard.setmetatable(object, metatable)
  local finalizer = nil
  if type(metatable) == "table" then finalizer = rawget(metatable, "__gc") end
  if finalizer == nil then return setmetatable(object, metatable) end
  rawset(metatable, "__gc", nil)
  setmetatable(object, metatable)
  rawset(metatable, "__gc", finalizer)
  return object
end

local coroutines = {
  isyieldable = coroutine.isyieldable,
  running = coroutine.running,
  status = coroutine.status,
  yield = coroutine.yield,
}
guard.coroutine = coroutines

function coroutines.create(body)
  charge(STRIDE // 10) -- One that ends within a stride is never counted.
  return hooked(body)
end

function coroutines.resume(thread, ...) return checked(resume(thread, ...)) end

function coroutines.close(thread)
  if overran[thread] then return false, OVERRUN end
  return checked(close(thread))
end

local function unwrapped(thread, ok, ...)
  if ok then return ... end
  if coroutine.status(thread) == "dead" then coroutines.close(thread) end
  error((...), 0)
end

function coroutines.wrap(body)
  local thread = coroutines.create(body)
  return function(...) return unwrapped(thread, coroutines.resume(thread, ...)) end
end

return guard
