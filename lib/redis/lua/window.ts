/**
 * The fail-fast limit, on the window of `SlidingWindow`: buckets of a stamp and an amount, oldest first.
 *
 * A call touches only the two ends, so only they are in the counter's own key, as `front` and `back`. The buckets
 * between them are full pages in a list. A busy window thus costs about as much as a quiet one.
 */
export const WINDOW = /* lua */ `
function algorithms.window()
  local BUCKET, SIZE, PAGE, BORROW_HORIZON_MS = '<dd', 16, 256, 500
  local pack, read, sub = struct.pack, struct.unpack, string.sub

  local function sumOf(buckets)
    local sum = 0
    for at = 1, #buckets, SIZE do sum = sum + read('<d', buckets, at + 8) end
    return sum
  end

  -- Brings every bucket into back. Pages that expired or were evicted leave the total too.
  local function unfold(w)
    local pages = w.pages > 0 and redis.call('LRANGE', w.pagesKey, 0, -1) or {}
    w.back = w.front .. table.concat(pages) .. w.back
    if #pages ~= w.pages then w.total = sumOf(w.back) end
    w.front, w.pages, w.changed = '', 0, true
  end

  local function expire(w)
    local span = w.recipe.windowMs
    repeat
      if w.front == '' and w.pages > 0 then
        local page = redis.call('LPOP', w.pagesKey)
        if page then w.front, w.pages, w.changed = page, w.pages - 1, true else unfold(w) end
      end
      local part = w.front == '' and 'back' or 'front'
      local buckets, at = w[part], 1
      while at < #buckets do
        local stamp, amount = read(BUCKET, buckets, at)
        if stamp + span > now then break end
        w.total, at = w.total - amount, at + SIZE
      end
      if at == 1 then break end
      w[part], w.changed = sub(buckets, at), true
    until w[part] ~= ''
    if w.front == '' and w.back == '' then w.total = 0 end
  end

  -- How many bytes the buckets up to this stamp take.
  local function upTo(stamp, buckets)
    local size = #buckets
    while size > 0 and read('<d', buckets, size - SIZE + 1) > stamp do size = size - SIZE end
    return size
  end

  -- The earliest time from which the window holds no more than level, counting borrowed buckets as they come in.
  local function fallsTo(w, level)
    local limit, load, back = level + EPSILON, w.total, w.back
    if load <= limit then return now end
    local arrived, roomAt = upTo(now, back), now
    if arrived < #back then load = load - sumOf(sub(back, arrived + 1)) end
    for page = -1, w.pages do
      local buckets = page == -1 and w.front or page == w.pages and back
        or redis.call('LINDEX', w.pagesKey, page) or ''
      for at = 1, #buckets, SIZE do
        local stamp, amount = read(BUCKET, buckets, at)
        local leavesAt = stamp + w.recipe.windowMs
        while arrived < #back and read('<d', back, arrived + 1) < leavesAt do
          load, arrived = load + read('<d', back, arrived + 9), arrived + SIZE
        end
        if load > limit then roomAt = leavesAt elseif arrived == #back then return roomAt end
        load = load - amount
      end
    end
    return roomAt
  end

  local function stampOf(recipe, at)
    return recipe.exact and at or floor(at / recipe.bucketMs) * recipe.bucketMs
  end

  local function sameSlice(recipe, a, b)
    return floor(a / recipe.bucketMs) == floor(b / recipe.bucketMs)
  end

  return {
    additive = true,

    open = function(recipe, saved, _, pagesKey)
      local total, pages, front, back = 0, 0, '', ''
      if saved then total, pages, front, back = cmsgpack.unpack(saved) end
      local w = {
        recipe = recipe, changed = false, pagesKey = pagesKey,
        total = total, pages = pages, front = front, back = back,
      }
      if saved then expire(w) end
      return w
    end,

    check = function(w, cost, rate, prioritized)
      local recipe = w.recipe
      if cost > recipe.limit or recipe.limit == 0 then return nil end
      if w.total + cost <= rate then return 0 end
      local roomAt = fallsTo(w, max(rate - cost, 0))
      if roomAt == now then return 0 end
      if prioritized and recipe.lends and roomAt - now < BORROW_HORIZON_MS then return roomAt - now, roomAt end
      return nil, roomAt - now
    end,

    commit = function(w, cost, _, countedAt)
      if cost == 0 then return end
      local recipe, back = w.recipe, w.back
      local stamp, amount = stampOf(recipe, countedAt), cost
      local before = upTo(stamp, back)
      local after = before < #back and sub(back, before + 1) or ''
      if before > 0 then
        local previous, held = read(BUCKET, back, before - SIZE + 1)
        local crowded = #w.front + w.pages * PAGE + #back >= recipe.sampleCount * SIZE
        if previous == stamp or (crowded and stamp == now and sameSlice(recipe, previous, stamp)) then
          before, amount = before - SIZE, held + cost
        end
      end
      if before < #back then back = sub(back, 1, before) end
      w.back, w.total, w.changed = back .. pack(BUCKET, stamp, amount) .. after, w.total + cost, true
      if countedAt ~= now then return string.format('%.17g', countedAt) end
    end,

    refund = function(w, cost, grantedAt, borrowedAt)
      local recipe = w.recipe
      local stamp = stampOf(recipe, tonumber(borrowedAt) or grantedAt)
      if cost == 0 or stamp + recipe.windowMs <= now then return end
      if upTo(stamp, w.back) == 0 then unfold(w) end
      -- Its bucket has the same stamp, or is the next one if later calls joined it. Redis may also have lost it.
      local back = w.back
      local before = upTo(stamp, back)
      if before > 0 and read('<d', back, before - SIZE + 1) == stamp then before = before - SIZE end
      if before == #back then return end
      local found, held = read(BUCKET, back, before + 1)
      if not sameSlice(recipe, found, stamp) then return end
      local left = held - cost > EPSILON and pack(BUCKET, found, held - cost) or ''
      w.back = sub(back, 1, before) .. left .. sub(back, before + SIZE + 1)
      w.total, w.changed = w.total - min(held, cost), true
    end,

    quota = function(w, rate)
      local level = max(min(w.total, w.recipe.limit) - 1, 0)
      return floor(rate - w.total + EPSILON), fallsTo(w, level) - now
    end,

    save = function(w)
      if w.total <= EPSILON then return nil end
      -- The newest bucket that is not borrowed stays in back, for later calls to join.
      if #w.back > PAGE then
        local pages, paged, arrived = {}, 0, upTo(now, w.back)
        if w.pages == 0 and w.front == '' and arrived > PAGE then w.front, paged = sub(w.back, 1, PAGE), PAGE end
        while paged + PAGE < arrived do
          pages[#pages + 1], paged = sub(w.back, paged + 1, paged + PAGE), paged + PAGE
        end
        if #pages > 0 then
          if w.pages == 0 then redis.call('DEL', w.pagesKey) end
          redis.call('RPUSH', w.pagesKey, unpack(pages))
          redis.call('PEXPIRE', w.pagesKey, w.recipe.ttl)
        end
        w.back, w.pages = sub(w.back, paged + 1), w.pages + #pages
      end
      return cmsgpack.pack(w.total, w.pages, w.front, w.back)
    end,
  }
end
`;
