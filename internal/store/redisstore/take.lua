-- Takes a turn, as clock.take does in the package store. Times are in microseconds.
local expiry, delay, credit = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local tolerance, maxWait = tonumber(ARGV[4]), tonumber(ARGV[5])
if now > expiry then
	-- The caller has given up, and the client must not pay twice.
	return redis.error_reply('LATE the request for a turn came too late')
end

local clock = redis.call('HMGET', KEYS[1], 'due', 'delay')
local due, charged = tonumber(clock[1]) or 0, tonumber(clock[2]) or 0
local shortened = delay < charged
if shortened then
	due, charged = math.min(due - charged + delay, now + credit + delay), delay
end
local wait = due - credit - now
if wait <= tolerance then
	wait = 0
end
local granted = wait <= maxWait
if granted then
	due, charged = math.max(due, now) + delay, delay
end
if granted or shortened then
	redis.call('HSET', KEYS[1], 'due', whole(due), 'delay', whole(charged))
	redis.call('PEXPIRE', KEYS[1], whole((due - now) / 1000 + 1000))
end
return {granted and 1 or 0, wait, due - now, charged}
