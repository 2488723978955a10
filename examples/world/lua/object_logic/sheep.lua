return {
  schedules = {
    {
      name = "graze",
      cron = "* * * * *",
      keep_completed = "5m",
      handler = function(ctx) mux.world.pemit(ctx.object, "You nibble the grass.") end,
    },
  },
}
