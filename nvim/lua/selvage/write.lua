-- `:write` in a shared buffer. The folder's process rewrites the file all the time, so Neovim's own
-- check for that is passed over, and the process is told that this save brings nothing new.
local changes = require('selvage.changes')
local job = require('selvage.job')
local state = require('selvage.state')

local M = {}

local PATIENCE_MS = 3000

---@param event 'BufWritePre'|'BufWritePost'
---@param file string
local function fire(event, file)
  local is_own_file = file == vim.api.nvim_buf_get_name(0)
  local target = is_own_file and { buffer = vim.api.nvim_get_current_buf() } or { pattern = file }
  vim.api.nvim_exec_autocmds(event, vim.tbl_extend('error', target, { modeline = false }))
end

--- Tells the process of a save. Answers whether Neovim must still write the file.
---@param buffer integer
---@return boolean
local function announce(buffer)
  local record = state.buffers[buffer]
  -- A process that was killed is back within a moment, and then knows what this save holds.
  vim.wait(PATIENCE_MS, function()
    return record.sharing ~= nil and record.sharing ~= 'waiting' or state.room.status:find('^ended') ~= nil
  end, 10)
  changes.flush(buffer)
  changes.send_whole('text', buffer)
  -- No edit may change the buffer between the receipt and the write.
  record.is_writing = true
  local is_written = job.await({ what = 'save', buffer = buffer, format = vim.bo[buffer].fileformat }, PATIENCE_MS)
  record.is_writing = false
  return not is_written
end

--- The `BufWriteCmd` of a shared buffer.
---@param event { buf: integer, match: string }
function M.write(event)
  local buffer, file = event.buf, event.match
  local is_own_file = file == vim.api.nvim_buf_get_name(buffer)
  local arguments, is_forced = vim.v.cmdarg, vim.v.cmdbang == 1
  fire('BufWritePre', file)
  if not is_own_file then
    vim.cmd(('noautocmd write%s %s %s'):format(is_forced and '!' or '', arguments, vim.fn.fnameescape(file)))
  elseif not state.buffers[buffer] or announce(buffer) then
    vim.cmd('noautocmd write! ' .. arguments)
  else
    vim.bo[buffer].modified = false
  end
  fire('BufWritePost', file)
end

--- A buffer that was never shared was written by Neovim itself.
---@param buffer integer
function M.written(buffer)
  changes.flush(buffer)
  local adds_line_feed = vim.bo[buffer].fixendofline and not vim.bo[buffer].endofline
  job.send('written', { buffer = buffer, adds_line_feed = adds_line_feed })
end

return M
