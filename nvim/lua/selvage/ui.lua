-- Telling the user things, and taking them places.
local M = {}

local TOAST_MS = 8000
local TOAST_LINES = 12
-- Breaking lines between words leaves part of each row empty.
local WRAPPING_ALLOWANCE = 1.15

---@type { window: integer?, lines: string[] }
local toast = { lines = {} }

local function draw_toast()
  if toast.window then
    pcall(vim.api.nvim_win_close, toast.window, true)
    toast.window = nil
  end
  if #toast.lines == 0 then
    return
  end
  local lines = vim.list_slice(toast.lines, math.max(1, #toast.lines - TOAST_LINES + 1))
  local widths = vim.tbl_map(vim.fn.strdisplaywidth, lines)
  local width, height = math.max(1, math.min(math.max(unpack(widths)), 72, vim.o.columns - 2)), 0
  for _, line_width in ipairs(widths) do
    height = height + (line_width <= width and 1 or math.ceil(line_width / width * WRAPPING_ALLOWANCE))
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  vim.bo[buffer].bufhidden = 'wipe'
  local is_cursor_low = vim.fn.win_screenpos(0)[1] + vim.fn.winline() > vim.o.lines / 2
  toast.window = vim.api.nvim_open_win(buffer, false, {
    relative = 'editor',
    anchor = is_cursor_low and 'NE' or 'SE',
    row = is_cursor_low and 1 or vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = width,
    height = height,
    style = 'minimal',
    border = 'rounded',
    title = ' Selvage ',
    focusable = false,
    noautocmd = true,
  })
  vim.wo[toast.window].wrap = true
  vim.wo[toast.window].linebreak = true
end

--- Shows a message without a hit-enter prompt, which would hold up everyone's edits and eat a key.
---@param text string
---@param level integer?
function M.tell(text, level)
  local line = 'Selvage: ' .. text
  local is_plain_notify = debug.getinfo(vim.notify, 'S').source:match('^@?vim/')
  local fits = not text:find('\n') and vim.fn.strdisplaywidth(line) < vim.v.echospace
  if not is_plain_notify or #vim.api.nvim_list_uis() == 0 then
    -- The plain one raises an error for this level, in whatever happens to be running.
    return vim.notify(line, is_plain_notify and math.min(level or 0, vim.log.levels.WARN) or level)
  end
  if fits and vim.fn.mode() == 'n' then
    vim.cmd.redraw()
    return vim.api.nvim_echo({ { line, (level or 0) > vim.log.levels.INFO and 'WarningMsg' or nil } }, true, {})
  end
  local lines = vim.split(text, '\n')
  vim.list_extend(toast.lines, lines)
  pcall(draw_toast)
  vim.defer_fn(function()
    toast.lines = vim.list_slice(toast.lines, #lines + 1)
    pcall(draw_toast)
  end, TOAST_MS)
end

---@param text string
function M.warn(text)
  M.tell(text, vim.log.levels.WARN)
end

---@param text string
function M.fail(text)
  M.tell(text, vim.log.levels.ERROR)
end

--- Fires `User Selvage<name>`.
---@param name string
---@param data table?
function M.announce(name, data)
  vim.api.nvim_exec_autocmds('User', { pattern = 'Selvage' .. name, data = data, modeline = false })
end

---@class selvage.Place
---@field file string
---@field line integer? From zero.
---@field column integer? In characters, from zero.

--- Shows a place in the current window. The file's name never passes through a command line.
---@param place selvage.Place
function M.go(place)
  local buffer = vim.fn.bufadd(place.file)
  if buffer ~= vim.api.nvim_get_current_buf() then
    vim.bo[buffer].buflisted = true
    vim.cmd.buffer({ count = buffer, mods = { hide = true, silent = true } })
  end
  if place.line then
    local row = math.min(place.line + 1, vim.api.nvim_buf_line_count(buffer))
    local line = vim.fn.getline(row)
    local column = vim.fn.byteidxcomp(line, place.column)
    vim.api.nvim_win_set_cursor(0, { row, column < 0 and #line or column })
    if vim.fn.foldclosed(row) ~= -1 then
      vim.cmd('normal! zv')
    end
  end
end

--- A buffer for reading, which goes with its last window.
---@param name string
---@param lines string[]
---@return integer buffer
function M.scratch(name, lines)
  name = 'selvage://' .. name
  if vim.fn.bufexists(name) == 1 then
    vim.api.nvim_buf_delete(vim.fn.bufadd(name), { force = true })
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(buffer, name)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  local options = vim.bo[buffer]
  options.modeline, options.modifiable, options.bufhidden = false, false, 'wipe'
  return buffer
end

--- Shows lines in a window of their own, which `q` closes.
---@param name string
---@param lines string[]
---@param filetype string
---@return integer buffer
function M.show(name, lines, filetype)
  local buffer = M.scratch(name, lines)
  vim.api.nvim_open_win(buffer, true, { split = 'below', win = -1 })
  vim.bo[buffer].filetype = filetype
  vim.keymap.set('n', 'q', '<Cmd>bwipeout<CR>', { buffer = buffer, nowait = true, desc = 'Close' })
  return buffer
end

return M
