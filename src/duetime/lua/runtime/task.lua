-- The `task` library, as Roblox has it.

local guard, threads = ...
local coroutines = threads.coroutine

local task = {}
-- What a thread's own alarm resumes it with.
local RANG = {}

local function now() return guard.python_plain("run_time") end

local function seconds_in(name, seconds)
  local number = tonumber(seconds == nil and 0 or seconds)
  if number then return number end
  error(("task.%s takes a number of seconds, not a %s"):format(name, type(seconds)), 0)
end

local function thread_for(name, body)
  if type(body) == "function" then return coroutines.create(body) end
  if type(body) ~= "thread" then
    error(("task.%s takes a function or a thread, not %s"):format(name, type(body)), 0)
  end
  if coroutines.status(body) == "dead" then
    error(("task.%s was given a thread that has ended. Give it a function."):format(name), 0)
  end
  return body
end

-- The kind of place that `thread` is in, if it cannot wait there.
local function obstacle_for(thread)
  if threads.is_loading[thread] then return "at a module's top level" end
  if thread == guard.current_budget().root then
    return "directly in a schedule's handler or in a function that the host calls"
  end
  if not coroutines.isyieldable() then
    return "inside a call from a built-in function, such as table.sort or string.gsub"
  end
end

function task.wait(seconds)
  local thread = coroutines.running()
  local obstacle = obstacle_for(thread)
  if obstacle then
    local fix = "Put the code that waits in task.spawn(function() ... end)."
    error(("task.wait cannot be used %s. %s"):format(obstacle, fix), 0)
  end
  local began = now()
  local alarm = threads.set_alarm(thread, seconds_in("wait", seconds), RANG)
  if coroutines.yield() ~= RANG then threads.cancel_alarm(alarm) end
  -- To the microsecond, or rounding error could make it less than was asked for.
  return math.floor((now() - began) * 1e6 + 0.5) / 1e6
end

function task.spawn(body, ...)
  local thread = thread_for("spawn", body)
  if coroutines.status(thread) ~= "suspended" then
    error("task.spawn was given a thread that is running. Use task.defer.", 0)
  end
  threads.spawn(thread, ...)
  return thread
end

function task.defer(body, ...)
  local thread = thread_for("defer", body)
  threads.set_alarm(thread, nil, ...)
  return thread
end

function task.delay(seconds, body, ...)
  seconds = seconds_in("delay", seconds)
  local thread = thread_for("delay", body)
  threads.set_alarm(thread, seconds, ...)
  return thread
end

function task.cancel(thread)
  if type(thread) ~= "thread" then
    error(("task.cancel takes a thread, as task.spawn returns, not %s"):format(type(thread)), 0)
  end
  local status = coroutines.status(thread)
  if status == "dead" then return end
  if status ~= "suspended" then
    error("task.cancel was given a thread that is running. Let it return instead.", 0)
  end
  local ok, problem = coroutines.close(thread)
  if not ok then error(problem, 0) end
end

return task
