-- Returns a turn. The key keeps its expiry.
local clock = redis.call('HMGET', KEYS[1], 'due', 'delay')
if clock[1] then
	redis.call('HSET', KEYS[1], 'due', whole(clock[1] - clock[2]))
end
return {}
