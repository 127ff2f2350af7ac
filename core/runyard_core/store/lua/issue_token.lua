for digest, holder in pairs(hash(key('access'))) do
  if cjson.decode(holder).name == a.name then return digest == a.digest end
end
call('HSET', key('access'), a.digest, cjson.encode({name = a.name, role = a.role}))
return 1
