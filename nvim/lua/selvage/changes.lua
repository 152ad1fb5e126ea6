-- Reporting what the user does to a buffer.
local job = require('selvage.job')
local state = require('selvage.state')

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
  return { buffer = buffer, version = last_version, is_terminated = record.is_terminated }
end

--- Reports the whole text.
---@param op 'open'|'reload'|'text'|'time_travel'
---@param buffer integer
---@param extra table?
function M.send_whole(op, buffer, extra)
  local message = M.checkpoint(buffer, state.buffers[buffer])
  message.lines, message.step = vim.api.nvim_buf_get_lines(buffer, 0, -1, true), M.undo_step(buffer)
  job.send(op, vim.tbl_extend('error', message, extra or {}))
end

---@param record selvage.Buffer
---@return boolean
local function is_many(record)
  return #record.changes > MOST_CHANGES or (#record.changes > 1 and record.touched > MOST_LINES)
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
    M.send_whole('time_travel', buffer)
  elseif is_many(record) or math.max(record.line_count, 1) ~= vim.api.nvim_buf_line_count(buffer) then
    M.send_whole('text', buffer)
  else
    local message = M.checkpoint(buffer, record)
    message.changes = changes
    job.send('change', message)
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
