local scheduler = require("TaskScheduler").new({ AutoStart = true })

local commands = {}

function commands.who(ctx)
  mux.world.pemit(ctx.enactor, "Here: #" .. table.concat(mux.world.players(), " #"))
end

function commands.pace(ctx)
  mux.world.pemit(ctx.enactor, mux.world.pace())
end

function commands.remind(ctx, rest)
  local seconds = tonumber(rest)
  if not seconds or seconds < 0 or seconds > 3600 then
    return mux.world.pemit(ctx.enactor, "Say remind SECONDS, up to 3600.")
  end
  scheduler:CancelTarget(ctx.enactor)
  scheduler:ScheduleAfter(seconds, function()
    mux.world.pemit(ctx.enactor, "Time is up.")
  end, { Target = ctx.enactor })
  mux.world.pemit(ctx.enactor, "You will be reminded.")
end

return { commands = commands }
