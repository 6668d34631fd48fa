-- One atomic step on one record. Sending a step twice does what sending it once does.
--
-- Format 1: a record is the string "1:<expiry in Unix seconds>:<body>". The body of a mark is the
-- attempt that made it, that of a value is the value, that of a purchase is
-- "<uses taken>:<time of the first>:<uses given back>". KEYS[2] remembers what became of this
-- attempt: "1:done", "1:returned" or "1:undone".

local step, now, expiry, ttl = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local UNREADABLE = 'ERR a record is damaged or in a newer format'
local BRIEFLY = math.min(ttl, 600)

local function digits(number)
  return string.format('%.0f', number)
end

local function save(body)
  redis.call('SET', KEYS[1], '1:' .. expiry .. ':' .. body, 'EX', digits(ttl))
end

local function note(fate, seconds)
  redis.call('SET', KEYS[2], '1:' .. fate, 'EX', digits(seconds))
end

-- The body of the live record, or false.
local live = redis.call('GET', KEYS[1])
if live then
  local ends, start = string.match(live, '^1:(%d+):()')
  if not ends then return redis.error_reply(UNREADABLE) end
  live = now < tonumber(ends) and string.sub(live, start)
end

if step == 'get' then return live end

if step == 'mark' then
  if live then return live == ARGV[5] and 1 or 0 end
  save(ARGV[5])
  return 1
end

local fate = redis.call('GET', KEYS[2])

if step == 'put' or step == 'swap' then
  if fate then return 1 end
  if step == 'swap' and live ~= (ARGV[6] or false) then return 0 end
  save(ARGV[5])
  note('done', BRIEFLY)
  return 1
end

-- These are the rules of `Tally`. A count of 0 stands for a period.
local count, period = tonumber(ARGV[5]), tonumber(ARGV[6])
local start_by, max_returned = tonumber(ARGV[7]), tonumber(ARGV[8])
local taken, started, returned = string.match(live or '0:0:0', '^(%d+):(%d+):(%d+)$')
if not taken then return redis.error_reply(UNREADABLE) end
taken, started, returned = tonumber(taken), tonumber(started), tonumber(returned)

local function save_tally()
  save(digits(taken) .. ':' .. digits(started) .. ':' .. digits(returned))
end

if step == 'claim' then
  if fate then return fate == '1:done' and 1 or 0 end
  if now >= tonumber(expiry) then return 0 end
  if taken == 0 then
    if now > start_by then return 0 end
    started = now
  elseif count > 0 and taken >= count or count == 0 and now >= started + period then
    return 0
  end
  taken = taken + 1
  save_tally()
  -- A pass has any number of later uses, so only the first is remembered for long.
  note('done', taken == 1 and ttl or BRIEFLY)
  return 1
end

if step == 'give_back' then
  if fate == '1:returned' then return 1 end
  if taken == 0 or returned >= max_returned then return 0 end
  taken, returned = taken - 1, returned + 1
  save_tally()
  note('returned', ttl)
  return 1
end

-- Undo a claim whose answer was lost. If it has yet to arrive, the note turns it away.
if fate == '1:done' and taken > 0 then
  taken = taken - 1
  save_tally()
end
note('undone', BRIEFLY)
return 1
