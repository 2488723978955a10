return {
  schedules = {
    {
      name = "chime",
      cron = "* * * * *",
      handler = function(ctx)
        mux.world.pemit(ctx.object, os.date("!The tower clock chimes %H:%M."))
      end,
    },
  },
}
