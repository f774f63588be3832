-- Stores the caller's records where they are later, and returns those that changed after its cursor.
-- KEYS: the index, the epoch, and one for each record. ARGV: five settings, and three for each record.
local index, epochKey = KEYS[1], KEYS[2]
local knownEpoch, spareEpoch, cursor, batch, limit = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])
local day = 86400000

-- A new epoch tells every server that the store has lost data, and that they must send and read all again.
local last = tonumber(redis.call('ZREVRANGE', index, 0, 0, 'WITHSCORES')[2]) or 0
local epoch = redis.call('GET', epochKey)
if not epoch or epoch == knownEpoch and cursor > last then
	epoch = spareEpoch
	redis.call('SET', epochKey, epoch, 'PX', day)
elseif redis.call('PTTL', epochKey) < day / 2 then
	redis.call('PEXPIRE', epochKey, day)
end
if epoch ~= knownEpoch then
	cursor = 0
end

local function list(key)
	last = last + 1
	redis.call('ZADD', index, whole(last), key)
end

for i = 3, #KEYS do
	local key, updated, life, record = KEYS[i], ARGV[3 * i - 3], ARGV[3 * i - 2], ARGV[3 * i - 1]
	local stored = redis.call('HGET', key, 'updated') or ''
	if stored < updated then
		redis.call('HSET', key, 'updated', updated, 'record', record)
		redis.call('PEXPIRE', key, life)
	end
	if stored < updated or not redis.call('ZSCORE', index, key) then
		list(key)
		if redis.call('PTTL', index) < tonumber(life) then
			redis.call('PEXPIRE', index, life)
		end
	end
end

-- Past the limit, those that changed longest ago go, except for the owner's own.
local excess = math.min(redis.call('ZCARD', index) - limit, 2 * (#KEYS - 2))
if excess > 0 then
	for _, key in ipairs(redis.call('ZRANGE', index, 0, excess - 1)) do
		if string.find(redis.call('HGET', key, 'record') or '', '"reason":"manual"', 1, true) then
			list(key)
		else
			redis.call('DEL', key)
			redis.call('ZREM', index, key)
		end
	end
end

local reply = {whole(now), epoch, whole(cursor), whole(last)}
local changed = redis.call('ZRANGEBYSCORE', index, '(' .. whole(cursor), '+inf', 'WITHSCORES', 'LIMIT', 0, batch)
for i = 1, #changed, 2 do
	reply[#reply + 1] = redis.call('HGET', changed[i], 'record') or ''
	reply[3] = changed[i + 1]
end
return reply
