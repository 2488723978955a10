local crowd = require("crowd")

local SKIES = { "The sun comes out.", "Rain sweeps the square.", "Fog rolls in." }

return {
  schedules = {
    {
      name = "change",
      cron = "*/5 * * * *",
      handler = function() crowd.tell(SKIES[math.random(#SKIES)]) end,
    },
  },
}
