-- Calls a schedule's handler with its ctx. Returns the guard's outcome if it fails, or else nil.

local guard, GOD = ...

return function(handler, schedule, cron, object)
  local who = object and GOD
  local outcome = guard.run(handler, {
    event = "schedule",
    scope = object and "object" or "global",
    schedule = schedule,
    cron = cron,
    object = object,
    enactor = who,
    cause = who,
  })
  if outcome[1] then return nil end
  return outcome
end
