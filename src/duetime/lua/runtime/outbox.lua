-- What modules say while they load waits here, so that a check or a failed reload says nothing.

local guard = ...

local outbox = { is_open = false }
local held = {}

function outbox.send(...)
  if outbox.is_open then return guard.python(...) end
  local call = table.pack(...)
  held[#held + 1] = function() guard.python(table.unpack(call, 1, call.n)) end
end

-- Ends the loading, and returns the calls that were held back.
function outbox.open()
  local calls = held
  outbox.is_open, held = true, nil
  return calls
end

return outbox
