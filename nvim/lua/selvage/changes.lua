-- Reporting what the user does to a buffer.
local job = require('selvage.job')
local state = require('selvage.state')
local tools = require('selvage.tools')
local ui = require('selvage.ui')

local M = {}

-- Past either, one comparison of the whole text is quicker, and finds what really changed.
local MOST_CHANGES = 200
local MOST_LINES = 50

local last_version = 0

---@param buffer integer
---@return integer
function M.undo_step(buffer)
  if buffer == vim.api.nvim_get_current_buf() then
    return vim.fn.changenr()
  end
  return vim.api.nvim_buf_call(buffer, vim.fn.changenr)
end

--- Whether a buffer would be written as UTF-8 text, which is all that a room holds.
---@param buffer integer
---@return boolean
function M.is_text(buffer)
  local options = vim.bo[buffer]
  return not options.binary and (options.fileencoding == '' or options.fileencoding == 'utf-8')
end

--- Whether the file ends in a line feed. A buffer with no lines shows one, but is written empty.
---@param buffer integer
---@return boolean
local function is_terminated(buffer)
  if vim.api.nvim_buf_line_count(buffer) == 1 and vim.api.nvim_buf_get_lines(buffer, 0, 1, true)[1] == '' then
    if vim.api.nvim_buf_call(buffer, vim.fn.wordcount).bytes == 0 then
      return false
    end
  end
  return vim.bo[buffer].endofline
end

--- Takes the buffer as it is now to be known, under a new version.
---@param buffer integer
---@param record selvage.Buffer
---@return table message
function M.checkpoint(buffer, record)
  last_version = last_version + 1
  record.version, record.changes, record.touched, record.start = last_version, {}, 0, nil
  record.line_count, record.is_terminated = vim.api.nvim_buf_line_count(buffer), is_terminated(buffer)
  record.replaced, record.causes, record.reported_count = 0, {}, record.line_count
  return { buffer = buffer, version = last_version, is_terminated = record.is_terminated }
end

--- Reports the whole text.
---@param op 'open'|'reload'|'text'|'time_travel'
---@param buffer integer
---@param extra table?
function M.send_whole(op, buffer, extra)
  local message = M.checkpoint(buffer, state.buffers[buffer])
  if op == 'reload' or op == 'time_travel' then
    state.buffers[buffer].remote_version = message.version
  end
  message.lines, message.step = vim.api.nvim_buf_get_lines(buffer, 0, -1, true), M.undo_step(buffer)
  job.send(op, vim.tbl_extend('error', message, extra or {}))
end

---@param record selvage.Buffer
---@return boolean
local function is_many(record)
  return #record.changes > MOST_CHANGES or (#record.changes > 1 and record.touched > MOST_LINES)
end

--- A line with each byte that is not UTF-8 read as Latin-1, as Neovim does in a whole file.
---@param line string
---@return string
local function as_utf8(line)
  return (line:gsub('[\128-\255][\128-\191]*', function(bytes)
    local lead = bytes:byte()
    local length = lead >= 0xf5 and 0 or lead >= 0xf0 and 4 or lead >= 0xe0 and 3 or lead >= 0xc2 and 2 or 0
    length = #bytes >= length and length or 0
    return bytes:sub(1, length) .. bytes:sub(length + 1):gsub('.', function(stray)
      return string.char(0xc0 + math.floor(stray:byte() / 64), 0x80 + stray:byte() % 64)
    end)
  end))
end

--- A room holds only UTF-8, so stray bytes are converted before they are reported.
---@param buffer integer
---@param record selvage.Buffer
local function convert_stray_bytes(buffer, record)
  local function has_strays(change)
    local text = table.concat(change.lines, '\n')
    return as_utf8(text) ~= text
  end
  if record.sharing ~= 'writable' or not (is_many(record) or vim.iter(record.changes):any(has_strays)) then
    return
  end
  local is_converted = false
  for row, line in ipairs(vim.api.nvim_buf_get_lines(buffer, 0, -1, true)) do
    if as_utf8(line) ~= line then
      is_converted = pcall(vim.api.nvim_buf_set_lines, buffer, row - 1, row, true, { as_utf8(line) })
    end
  end
  if is_converted then
    record.causes = { tool = true }
    ui.warn('some bytes were not UTF-8, and were read as Latin-1')
  end
end

--- Reports what has not been reported.
---@param buffer integer
function M.flush(buffer)
  local record = state.buffers[buffer]
  if not record or not record.is_attached or record.is_loading or record.is_applying then
    return
  end
  local changes = record.changes
  if #changes == 0 and record.is_terminated == is_terminated(buffer) then
    return
  end
  if #changes > 0 and M.undo_step(buffer) < (record.remote_step or 0) then
    -- `:undo` or `:earlier` went back over other people's edits, which must not reach the room.
    return M.send_whole('time_travel', buffer)
  end
  convert_stray_bytes(buffer, record)
  local maker, is_whole = tools.maker(record, record.reported_count or 0)
  if is_whole or is_many(record) or math.max(record.line_count, 1) ~= vim.api.nvim_buf_line_count(buffer) then
    M.send_whole('text', buffer, { maker = maker })
  else
    local message = M.checkpoint(buffer, record)
    message.changes, message.maker = changes, maker
    job.send('change', message)
  end
end

--- Has the process remember the buffer's text, and answers its version.
---@param buffer integer
---@return integer
function M.mark(buffer)
  M.flush(buffer)
  local record = state.buffers[buffer]
  if record.marked ~= record.version then
    record.marked = record.version
    job.send('mark', { buffer = buffer })
  end
  return record.version
end

--- Runs a tool on a buffer. The room's edits wait meanwhile, and its changes are reported as one.
---@param buffer integer
---@param maker 'tool'|'replacement'
---@param action fun()
function M.by_tool(buffer, maker, action)
  local record = state.buffers[buffer]
  if not record or record.tool then
    return action()
  end
  M.flush(buffer)
  record.tool = maker
  local has_run, failure = pcall(action)
  record.tool = nil
  M.flush(buffer)
  if not has_run then
    error(failure, 0)
  end
end

--- Starts listening to a buffer.
---@param buffer integer
---@param record selvage.Buffer
---@param on_detach fun()
function M.attach(buffer, record, on_detach)
  local function is_users()
    return not record.is_applying and not record.is_loading
  end
  record.is_attached = vim.api.nvim_buf_attach(buffer, false, {
    on_lines = function(_, _, _, first, last, new_last)
      if state.buffers[buffer] ~= record then
        return true
      elseif not is_users() then
        return false
      end
      if #record.changes == 0 then
        vim.schedule(function()
          M.flush(buffer)
        end)
      end
      record.causes[tools.cause(record)], record.replaced = true, record.replaced + last - first
      if not is_many(record) then
        local lines = vim.api.nvim_buf_get_lines(buffer, first, new_last, false)
        local change = { first = first, last = last, lines = lines, step = M.undo_step(buffer), start = record.start }
        table.insert(record.changes, change)
        record.touched, record.start = record.touched + math.max(last, new_last) - first, nil
        record.line_count = math.max(record.line_count, 1) + new_last - last
      end
      return false
    end,
    -- These events are too unreliable to sync by, but good for a hint. One comes before or after
    -- its lines, depending on the command.
    on_bytes = function(_, _, _, row, column)
      local latest = record.changes[#record.changes]
      if latest and not latest.start and latest.first == row then
        latest.start = { row, column }
      elseif is_users() then
        record.start = { row, column }
      end
    end,
    on_reload = function() end,
    on_detach = function()
      record.is_attached = false
      vim.schedule(on_detach)
    end,
  })
end

return M
