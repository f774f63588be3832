-- Returns the key that signs passes. The first server to ask gives its own.
local secret = redis.call('GET', KEYS[1]) or ARGV[1]
redis.call('SET', KEYS[1], secret, 'PX', 30 * 86400000)
return secret
