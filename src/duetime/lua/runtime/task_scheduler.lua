-- require("TaskScheduler"). The tasks themselves are kept by Python's Timers.

local guard, outbox, threads = ...
local python = guard.python

-- What stands behind each scheduler and handle, where no module can reach it.
local schedulers = setmetatable({}, { __mode = "k" })
local tasks = setmetatable({}, { __mode = "k" })

local Scheduler, Handle = {}, {}
local SCHEDULER = { __index = Scheduler, __name = "TaskScheduler", __metatable = false }
local HANDLE = { __index = Handle, __name = "TaskHandle", __metatable = false }

local function expect(what, value, kind, optional)
  if type(value) ~= kind and not (optional and value == nil) then
    error(("%s must be a %s, not %s"):format(what, kind, type(value)), 0)
  end
  return value
end

local function behind(records, object)
  return records[object] or error("call this method with a colon, as in scheduler:Start()", 0)
end

local function ask(scheduler, method, ...)
  return python("timers", behind(schedulers, scheduler).timers, method, ...)
end

local function read(handle, property) return python("timer", behind(tasks, handle).timer, property) end

-- Equal in Python exactly when the targets are equal in Lua.
local function key_of(target)
  if target == nil or type(target) == "number" then return target end
  local is_plain = type(target) == "string" or type(target) == "boolean"
  return type(target) .. (is_plain and tostring(target) or guard.address_of(target))
end

local function report_failure(handle, on_error, message)
  local function report(more)
    local name = tasks[handle].name or read(handle, "id")
    outbox.send("report", ("Lua task %s failed: "):format(name) .. message .. more)
  end
  if not on_error then return report("") end
  local function on_end(how, second)
    if how == "failed" then report("\nIts OnError failed too: " .. second) end
  end
  threads.start(on_end, on_error, handle, message)
end

-- Python calls this, outside the limits, when the task's turn comes.
local function dispatch(handle, callback, on_error)
  local function on_end(how, message)
    python("finish_timer", tasks[handle].timer, how)
    if how == "failed" then report_failure(handle, on_error, message) end
  end
  threads.start(on_end, callback)
end

local function schedule(scheduler, method, time, callback, options)
  local on_error = behind(schedulers, scheduler).on_error
  expect("callback", callback, "function")
  options = expect("options", options, "table", true) or {}
  local handle = setmetatable({}, HANDLE)
  local task = {
    scheduler = scheduler,
    target = options.Target,
    name = expect("Name", options.Name, "string", true),
    metadata = options.Metadata,
  }
  tasks[handle] = task
  local function start() dispatch(handle, callback, on_error) end
  task.timer = ask(scheduler, method, time, key_of(task.target), start)
  return handle
end

function Scheduler:ScheduleAt(unixTime, callback, options)
  return schedule(self, "add_at", expect("unixTime", unixTime, "number"), callback, options)
end

function Scheduler:ScheduleAfter(delaySeconds, callback, options)
  return schedule(self, "add_after", expect("delaySeconds", delaySeconds, "number"), callback, options)
end

function Scheduler:Cancel(handleOrId)
  if tasks[handleOrId] then return ask(self, "cancel", tasks[handleOrId].timer) end
  local id = math.tointeger(expect("a task's id", handleOrId, "number"))
  return id ~= nil and ask(self, "cancel", id)
end

function Scheduler:CancelTarget(target)
  if target == nil then error("nil is not a target. To cancel every task, call Clear.", 2) end
  return ask(self, "cancel_target", key_of(target))
end

function Scheduler:CancelAt(unixTime, target)
  return ask(self, "cancel_at", expect("unixTime", unixTime, "number"), key_of(target))
end

function Scheduler:GetPendingCount(target) return ask(self, "pending_count", key_of(target)) end
function Scheduler:Start() return ask(self, "start") end
function Scheduler:Stop() return ask(self, "stop") end
function Scheduler:IsRunning() return ask(self, "is_running") end
function Scheduler:Step() return ask(self, "step") end
function Scheduler:Clear() return ask(self, "clear") end
function Scheduler:Destroy() ask(self, "destroy") end

function Scheduler:AddTask(target, unixTime, callback)
  return self:ScheduleAt(unixTime, callback, { Target = target })
end
function Scheduler:RemoveTask(target, unixTime) return self:CancelAt(unixTime, target) end
function Scheduler:RemoveTasksByTarget(target) return self:CancelTarget(target) end

local function capitalized(word) return (word:gsub("^.", string.upper)) end

function Handle:Cancel() return behind(tasks, self).scheduler:Cancel(self) end
function Handle:IsPending() return read(self, "status") == "pending" end
function Handle:GetId() return read(self, "id") end
function Handle:GetStatus() return capitalized(read(self, "status")) end
function Handle:GetScheduledTime() return read(self, "scheduled_time") end
function Handle:GetClockKind() return capitalized(read(self, "clock_kind")) end
function Handle:GetTarget() return behind(tasks, self).target end
function Handle:GetName() return behind(tasks, self).name end
function Handle:GetMetadata() return behind(tasks, self).metadata end

return function(options)
  options = expect("options", options, "table", true) or {}
  local interval = expect("PollInterval", options.PollInterval, "number", true) or 0.1
  if not (interval > 0) then error("PollInterval must be more than zero", 2) end
  local scheduler = setmetatable({}, SCHEDULER)
  schedulers[scheduler] = {
    on_error = expect("OnError", options.OnError, "function", true),
    timers = python("new_timers", interval),
  }
  if options.AutoStart then scheduler:Start() end
  return scheduler
end
