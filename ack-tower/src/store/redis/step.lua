-- One atomic step on one record, or on a purchase and a value beside it. Sending a step twice does
-- what sending it once does.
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

local function write(key, body, ends, seconds)
  if body then
    redis.call('SET', key, '1:' .. ends .. ':' .. body, 'EX', seconds)
  else
    -- This removes the record, and needs no right to DEL.
    redis.call('SET', key, '1:0:', 'PX', 1)
  end
end

local function save(body)
  write(KEYS[1], body, expiry, ARGV[4])
end

local function note(fate, seconds)
  redis.call('SET', KEYS[2], '1:' .. fate, 'EX', digits(seconds))
end

-- The body of the live record, false if there is none, and nil if it cannot be read.
local function read(key, time)
  local record = redis.call('GET', key)
  if not record then return false end
  local ends, start = string.match(record, '^1:(%d+):()')
  return ends and time < tonumber(ends) and string.sub(record, start)
end

-- An optional value is two arguments: whether there is one, and its bytes.
local function optional(at)
  return ARGV[at] == '1' and ARGV[at + 1]
end

local live = read(KEYS[1], now)
if live == nil then return redis.error_reply(UNREADABLE) end

if step == 'get' then return live end

if step == 'mark' then
  if live then return live == ARGV[5] and 1 or 0 end
  save(ARGV[5])
  return 1
end

local fate = redis.call('GET', KEYS[2])

if step == 'put' or step == 'swap' then
  if fate then return 1 end
  if step == 'swap' and live ~= optional(7) then return 0 end
  save(optional(5))
  note('done', BRIEFLY)
  return 1
end

-- These are the rules of `Tally`. A count of 0 stands for a period.
local count, period = tonumber(ARGV[5]), tonumber(ARGV[6])
local start_by, max_returned = tonumber(ARGV[7]), tonumber(ARGV[8])
local taken, started, returned = string.match(live or '0:0:0', '^(%d+):(%d+):(%d+)$')
if not taken then return redis.error_reply(UNREADABLE) end
taken, started, returned = tonumber(taken), tonumber(started), tonumber(returned)

-- KEYS[3] is a value that changes with the purchase. Its arguments are the time, its expiry, its
-- time to live, the new value and the expected one.
local UNEXPECTED, as_expected = -1, true
if KEYS[3] then
  local value = read(KEYS[3], tonumber(ARGV[9]))
  if value == nil then return redis.error_reply(UNREADABLE) end
  as_expected = value == optional(14)
end

local function save_tally()
  save(digits(taken) .. ':' .. digits(started) .. ':' .. digits(returned))
  if KEYS[3] then write(KEYS[3], optional(12), ARGV[10], ARGV[11]) end
end

if step == 'claim' then
  if fate then return fate == '1:done' and 1 or 0 end
  if not as_expected then return UNEXPECTED end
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
  if not as_expected then return UNEXPECTED end
  if taken == 0 or returned >= max_returned then return 0 end
  taken, returned = taken - 1, returned + 1
  save_tally()
  note('returned', ttl)
  return 1
end

-- Undo a claim whose answer was lost. If it has yet to arrive, the note turns it away. If its value
-- has changed since, another server has built on the use, which therefore stays taken.
if fate == '1:done' and as_expected and taken > 0 then
  taken = taken - 1
  save_tally()
end
note('undone', BRIEFLY)
return 1
