local crowd = {}

function crowd.tell(text)
  for _, player in ipairs(mux.world.players()) do
    mux.world.pemit(player, text)
  end
end

return crowd
