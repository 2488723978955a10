-- Threads: coroutines that may wait, and whose end is noticed no matter who resumes them.
--
-- An end is dealt with outside the limits, since passing one of them may be what ended it.

local guard, outbox = ...
local python, status = guard.python, coroutine.status

-- Well within the 200 nested C calls that Lua allows.
local DEEPEST_SPAWN = 40

local threads = {}
-- True for each thread that is running a module's top level, and so must not wait.
threads.is_loading = setmetatable({}, { __mode = "k" })
-- For each thread that needs attention when it ends: { on_end =, has_alarms = }.
local watched = setmetatable({}, { __mode = "k" })

-- `how` is "completed", "failed" or "cancelled". Returns whether there was anyone to tell.
local function ended(thread, how, failure)
  local record = watched[thread]
  if not record then return false end
  watched[thread] = nil
  if record.has_alarms then python("waits", "cancel_target", guard.address_of(thread)) end
  if record.on_end then record.on_end(how, failure and python("describe", failure)) end
  return record.on_end ~= nil
end

-- Resumes a thread until it waits or ends. Returns the outcome, and whether a failure was told.
local function advance(budget, thread, ...)
  local outcome = guard.resume(budget, thread, ...)
  if not outcome[1] then return outcome, ended(thread, "failed", outcome) end
  if status(thread) == "dead" then ended(thread, "completed") end
  return outcome
end

-- The same, where no caller is there to receive an error.
local function advance_or_report(budget, thread, ...)
  local outcome, was_told = advance(budget, thread, ...)
  if not outcome[1] and not was_told then
    outbox.send("report", "a Lua thread failed: " .. python("describe", outcome))
  end
end

-- Runs `body` in a new thread with a budget of its own. Call it from outside the limits.
-- When the thread ends, `on_end` is told how, and for a failure the message.
function threads.start(on_end, body, ...)
  local thread = guard.new_thread(body)
  watched[thread] = { on_end = on_end }
  advance(guard.new_budget(), thread, ...)
end

-- Resumes a thread now, on the caller's budget.
function threads.spawn(thread, ...)
  local budget = guard.current_budget()
  if budget.depth == DEEPEST_SPAWN then
    error(("task.spawn is nested more than %d deep. Use task.defer."):format(DEEPEST_SPAWN), 0)
  end
  budget.depth = budget.depth + 1
  local _ <close> = guard.on_exit(function() budget.depth = budget.depth - 1 end)
  guard.without_limits(advance_or_report, budget, thread, ...)
end

-- Resumes a thread after `seconds`, or for nil once what is running has finished.
-- Returns the alarm's id.
function threads.set_alarm(thread, seconds, ...)
  local arguments = table.pack(...)
  local function wake()
    if status(thread) ~= "suspended" then return end
    advance_or_report(guard.new_budget(), thread, table.unpack(arguments, 1, arguments.n))
  end
  watched[thread] = watched[thread] or {}
  watched[thread].has_alarms = true
  return python("waits", "add", guard.address_of(thread), wake, seconds)
end

function threads.cancel_alarm(id) python("waits", "cancel", id) end

-- The `coroutine` library that modules get.
local coroutines = {
  create = guard.coroutine.create,
  isyieldable = coroutine.isyieldable,
  running = coroutine.running,
  status = status,
  yield = coroutine.yield,
}
threads.coroutine = coroutines

function coroutines.resume(thread, ...)
  if not watched[thread] or status(thread) ~= "suspended" then
    return guard.coroutine.resume(thread, ...)
  end
  local outcome = guard.without_limits(advance, guard.current_budget(), thread, ...)
  return table.unpack(outcome, 1, outcome.n)
end

function coroutines.close(thread)
  if watched[thread] and status(thread) == "suspended" then
    guard.without_limits(ended, thread, "cancelled")
  end
  return guard.coroutine.close(thread)
end

local function unwrapped(thread, ok, ...)
  if ok then return ... end
  if status(thread) == "dead" then coroutines.close(thread) end
  error((...), 0)
end

function coroutines.wrap(body)
  local thread = coroutines.create(body)
  return function(...) return unwrapped(thread, coroutines.resume(thread, ...)) end
end

return threads
