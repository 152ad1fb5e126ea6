-- Telling typing from what commands and plugins do to a buffer, and when a plugin needs it to stay still.
local job = require('selvage.job')

local M = {}

-- A program's output is still on its way to the plugin just after the program has ended.
local OUTPUT_DELAY_MS = 300

---@alias selvage.Cause 'typing'|'key'|'command'|'background'|'tool'|'replacement'

local namespace = vim.api.nvim_create_namespace('selvage.keys')
--- What Neovim is busy with, until it next has nothing to do.
---@type ('key'|'command')?
local doing
local program_seen_at = -math.huge

---@param what 'key'|'command'
local function begin(what)
  if not doing then
    vim.schedule(function()
      doing = nil
    end)
  end
  doing = what
end

--- What is changing a buffer at this moment.
---@param record selvage.Buffer
---@return selvage.Cause
function M.cause(record)
  if record.tool then
    return record.tool
  elseif doing == 'key' and vim.api.nvim_get_mode().mode:find('^[iR]') then
    return 'typing'
  end
  return doing or 'background'
end

--- Who made the unreported changes. Any but typing are best read from the whole text.
---@param record selvage.Buffer
---@param line_count integer Before the changes.
---@return 'typing'|'command'|'tool'|'replacement'|'unknown' maker
---@return boolean is_whole
function M.maker(record, line_count)
  local causes, first, last = record.causes, record.changes[1], record.changes[#record.changes]
  local rewrites_all = line_count > 1 and record.replaced >= line_count
  local rewrites_lines = record.replaced > 1 and vim.iter(record.changes):all(function(change)
    return #change.lines == change.last - change.first
  end)
  if causes.tool or causes.replacement then
    return causes.tool and 'tool' or 'replacement', true
  elseif not first or causes.typing or first.step ~= last.step then
    return 'typing', false
  elseif causes.key or causes.command then
    local is_command = causes.command or rewrites_lines
    return rewrites_all and 'tool' or is_command and 'command' or 'typing', rewrites_all or is_command
  end
  return rewrites_all and 'replacement' or 'unknown', record.replaced > 1 or #record.changes > 1
end

--- Whether a plugin is blocked in `vim.wait()` on a program, such as a formatter that was given the
--- buffer's text. Language servers do not count, since their answers are carried over.
---@return boolean
function M.is_awaiting_program()
  local waits, level = 0, 2
  while debug.getinfo(level, 'f') do
    waits, level = waits + (debug.getinfo(level, 'f').func == vim.wait and 1 or 0), level + 1
  end
  if waits <= job.waits then
    return false
  end
  local servers = vim.tbl_filter(function(client)
    return type(client.config.cmd) == 'table'
  end, vim.lsp.get_clients())
  if #vim.api.nvim_get_proc_children(vim.fn.getpid()) > 1 + #servers then
    program_seen_at = vim.uv.now()
  end
  return vim.uv.now() - program_seen_at < OUTPUT_DELAY_MS
end

---@param group integer
---@param flush fun(buffer: integer)
function M.watch(group, flush)
  vim.on_key(function()
    begin('key')
  end, namespace)
  vim.api.nvim_create_autocmd('CmdlineLeave', {
    group = group,
    pattern = ':',
    callback = function(event)
      flush(event.buf)
      begin('command')
    end,
  })
  vim.api.nvim_create_autocmd('ShellFilterPost', {
    group = group,
    callback = function(event)
      local record = require('selvage.state').buffers[event.buf]
      if record and #record.changes > 0 then
        record.causes.tool = true
        flush(event.buf)
      end
    end,
  })
end

function M.stop()
  vim.on_key(nil, namespace)
end

return M
