return {
  schedules = {
    {
      name = "rumble",
      cron = "*/2 * * * *",
      handler = function(ctx) mux.world.pemit(ctx.object, "Your stomach rumbles.") end,
    },
  },
}
