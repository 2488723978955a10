return { schedules = { { name = "tick", cron = "* * * * *", handler = function() end } } }
