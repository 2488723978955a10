-- Runs modules' code within the limits, and carries its calls out to Python.
--
-- Modules' code runs only in hooked coroutines: the main thread is ours.
-- Memory is capped only while they run, since lupa cannot survive a failed allocation of its own.

local limit, cap_memory, lift_cap, invoke, invoke_by_mail, mailbox = ...

local create, resume, close = coroutine.create, coroutine.resume, coroutine.close
local STRIDE = math.min(1000, limit // 10)
local OVERRUN = ("it ran more than %d instructions (max_instructions)"):format(limit)

local guard = {}
-- The instructions `left` to what is running, the `depth` of its spawns, and for a call from
-- Python its `root` thread, which must finish without waiting.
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

local function attempt(allowance, thread, ...)
  local outer = budget
  budget = allowance
  cap_memory()
  local outcome = table.pack(uncapped(resume(thread, ...)))
  if budget.left < 0 then
    outcome = table.pack(false, OVERRUN)
  elseif thread == budget.root and coroutine.status(thread) == "suspended" then
    outcome = table.pack(false, "attempt to yield from outside a coroutine")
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

local function cause_of(allowance, problem)
  if type(problem) == "string" then return problem end
  local described = attempt(allowance, hooked(tostring), problem)
  return described[1] and described[2] or "an error that cannot be shown"
end

guard.new_thread = hooked

function guard.new_budget(root) return { left = limit, depth = 0, root = root } end

function guard.current_budget() return budget end

-- Call this and `run` only from outside the limits.
-- Returns { true, results... }, or { false, error, cause =, module =, line =, traceback = }.
function guard.resume(allowance, thread, ...)
  local outcome = attempt(allowance, thread, ...)
  if not outcome[1] then outcome.cause = cause_of(allowance, outcome[2]) end
  return outcome
end

function guard.run(body, ...)
  local thread = hooked(body)
  return guard.resume(guard.new_budget(thread), thread, ...)
end

local function returned(ok, result)
  if debug.gethook() then cap_memory() end
  if not ok then error(result, 0) end
  return result
end

-- Lets a module's call reach code of ours that must not be cut short. Returns its first result.
function guard.without_limits(body, ...)
  local thread = create(body)
  debug.sethook(thread) -- It inherited the caller's.
  lift_cap()
  return checked(returned(resume(thread, ...)))
end

-- Arguments go by the mailbox: lupa ties a value to the coroutine that passed it, which may die.
function guard.python(name, ...)
  mailbox[1] = table.pack(...)
  local ok, result = invoke_by_mail(name)
  mailbox[1] = false
  return returned(ok, result)
end

-- Quicker, but only for numbers and strings, which lupa copies.
function guard.python_plain(name, ...) return returned(invoke(name, ...)) end

-- For a to-be-closed variable.
function guard.on_exit(action) return setmetatable({}, { __close = action }) end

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

-- The parts of the coroutine library that run code, and so must keep to the limits.
local coroutines = {}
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

return guard
