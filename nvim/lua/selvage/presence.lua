-- Carets: drawing the others', publishing mine, and following one of them.
local changes = require('selvage.changes')
local job = require('selvage.job')
local state = require('selvage.state')
local ui = require('selvage.ui')

local M = {}

local SELECTION_STRENGTH = 0.25

local namespace = vim.api.nvim_create_namespace('selvage')
--- Each colour's number, in order of first sight.
---@type table<integer, integer>
local numbers = {}
--- Where following last left the cursor. Finding it elsewhere means that the user moved.
---@type integer[]?
local followed_to
local is_publishing = false

---@param colour integer
---@param background integer
---@return integer
local function faded(colour, background)
  local mixed = 0
  for _, unit in ipairs({ 0x10000, 0x100, 1 }) do
    local ours, theirs = math.floor(colour / unit) % 0x100, math.floor(background / unit) % 0x100
    mixed = mixed + math.floor(theirs + (ours - theirs) * SELECTION_STRENGTH) * unit
  end
  return mixed
end

---@param colour integer
---@param number integer
local function define(colour, number)
  local is_dark = vim.o.background == 'dark'
  local background = vim.api.nvim_get_hl(0, { name = 'Normal' }).bg or (is_dark and 0 or 0xffffff)
  local caret = { default = true, bg = colour, fg = 0x11111b, ctermbg = 9 + number % 6, ctermfg = 0 }
  vim.api.nvim_set_hl(0, 'SelvagePeer' .. number, caret)
  local selection = { default = true, bg = faded(colour, background), ctermbg = is_dark and 238 or 252 }
  vim.api.nvim_set_hl(0, 'SelvageSelection' .. number, selection)
end

--- The number in the names of a colour's highlight groups.
---@param colour integer
---@return integer
function M.number_of(colour)
  if not numbers[colour] then
    numbers[colour] = vim.tbl_count(numbers) + 1
    define(colour, numbers[colour])
  end
  return numbers[colour]
end

---@param buffer integer
function M.clear(buffer)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
end

---@class selvage.Caret
---@field name string
---@field colour integer
---@field head integer[]
---@field width integer The bytes of the character under the caret; 0 at the end of a line.
---@field selection integer[][]?

---@param message { buffer: integer, version: integer, carets: selvage.Caret[] }
function M.draw(message)
  local buffer, record = message.buffer, state.buffers[message.buffer]
  -- Otherwise the marks have moved with the text, and newer places are on their way.
  if not record or record.version ~= message.version or #record.changes > 0 then
    return
  end
  M.clear(buffer)
  local function mark(at, options)
    options.strict = false
    vim.api.nvim_buf_set_extmark(buffer, namespace, at[1], at[2], options)
  end
  for _, caret in ipairs(message.carets) do
    local number, head, selection = M.number_of(caret.colour), caret.head, caret.selection
    local group = 'SelvagePeer' .. number
    if selection then
      local to = selection[2]
      mark(selection[1], { end_row = to[1], end_col = to[2], hl_group = 'SelvageSelection' .. number })
    end
    if caret.width > 0 then
      mark(head, { end_col = head[2] + caret.width, hl_group = group, priority = 4200 })
    else
      mark(head, { virt_text = { { ' ', group } }, virt_text_pos = 'overlay' })
    end
    mark(head, { virt_text = { { ' ' }, { ' ' .. caret.name .. ' ', group } }, virt_text_pos = 'eol' })
  end
end

---@return integer[]
local function here()
  return { vim.api.nvim_get_current_buf(), unpack(vim.api.nvim_win_get_cursor(0)) }
end

--- Publishes my caret or selection, once the current command is over.
function M.publish()
  if is_publishing then
    return
  end
  is_publishing = true
  vim.schedule(function()
    is_publishing = false
    local buffer, mode = vim.api.nvim_get_current_buf(), vim.fn.mode()
    changes.flush(buffer)
    -- In a picker or the help, I am still where I was.
    if vim.bo.buftype == '' then
      job.send('cursor', {
        buffer = buffer,
        anchor = { vim.fn.line('v') - 1, vim.fn.col('v') - 1 },
        head = { vim.fn.line('.') - 1, vim.fn.col('.') - 1 },
        shape = mode:find('[VS]') and 'lines' or mode:find('[vs\22\19]') and 'characters' or 'caret',
      })
    end
  end)
end

--- Runs something that may move the cursor, without that ending a follow.
---@param action fun()
function M.keep_following(action)
  local is_in_step = followed_to and vim.deep_equal(followed_to, here())
  action()
  followed_to = is_in_step and here() or followed_to
end

function M.start_following()
  followed_to = here()
end

function M.stop_following()
  followed_to = nil
  job.send('unfollow')
end

---@param place selvage.Place
function M.follow(place)
  if followed_to and vim.fn.mode() == 'n' and vim.fn.getcmdwintype() == '' then
    M.keep_following(function()
      ui.go(place)
    end)
  end
end

---@param group integer
function M.watch(group)
  vim.api.nvim_create_autocmd({ 'CursorMoved', 'CursorMovedI', 'BufEnter', 'ModeChanged' }, {
    group = group,
    callback = function()
      M.publish()
      vim.schedule(function()
        local is_typing = vim.fn.mode():find('[iR]')
        if followed_to and state.room.following and (is_typing or not vim.deep_equal(followed_to, here())) then
          M.stop_following()
        end
      end)
    end,
  })
  vim.api.nvim_create_autocmd('ColorScheme', {
    group = group,
    callback = function()
      for colour, number in pairs(numbers) do
        define(colour, number)
      end
    end,
  })
end

return M
