-- Making the room's edits in a buffer, without disturbing its user.
local changes = require('selvage.changes')
local job = require('selvage.job')
local settings = require('selvage.settings')
local state = require('selvage.state')
local tools = require('selvage.tools')

local M = {}

--- Set from a Visual block until its insertion has been copied to the other lines.
M.is_inserting_block = false

---@class selvage.Hunk Rows and byte columns count from zero.
---@field from integer[]
---@field to integer[]
---@field lines string[]

---@class selvage.Edit
---@field buffer integer
---@field version integer
---@field hunks selvage.Hunk[] Last first.
---@field is_terminated boolean
---@field is_empty boolean

--- Whether Neovim is in the middle of something that would overwrite or misplace the edit.
---@param edit selvage.Edit
---@param record selvage.Buffer
---@return boolean
local function must_wait(edit, record)
  if record.tool or vim.uv.now() < (record.held_until or 0) or tools.is_awaiting_program() then
    return true
  elseif edit.buffer ~= vim.api.nvim_get_current_buf() then
    return vim.fn.getcmdtype() == ':' and vim.o.inccommand ~= ''
  elseif M.is_inserting_block or vim.fn.getcmdtype() == ':' or vim.fn.mode() == 'r' then
    return true
  elseif vim.fn.complete_info({ 'mode' }).mode == '' then
    return false
  end
  -- Completion remembers the row and column where it began.
  local row = vim.fn.line('.') - 1
  return vim.iter(edit.hunks):any(function(hunk)
    local keeps_rows = #hunk.lines - 1 == hunk.to[1] - hunk.from[1]
    return hunk.from[1] <= row and (hunk.to[1] >= row or not keeps_rows)
  end)
end

--- Where the character at a position ends up. Both count from one, as `getpos()` does.
---@param hunks selvage.Hunk[]
---@param line integer
---@param column integer
---@return integer line
---@return integer column
local function moved(hunks, line, column)
  local row, byte = line - 1, column - 1
  for _, hunk in ipairs(hunks) do
    local from, to, lines = hunk.from, hunk.to, hunk.lines
    if row > to[1] or (row == to[1] and byte >= to[2]) then
      if row == to[1] and byte < vim.v.maxcol - 1 then
        byte = byte - to[2] + #lines[#lines] + (#lines == 1 and from[2] or 0)
      end
      row = row - to[1] + from[1] + #lines - 1
    elseif row > from[1] or (row == from[1] and byte > from[2]) then
      row, byte = from[1], from[2]
    end
  end
  return row + 1, byte + 1
end

--- Notes what Neovim itself moves only by lines, or not at all. Answers a function that restores it.
---@param edit selvage.Edit
---@return fun()
local function remember_places(edit)
  local marks, tops = vim.fn.getmarklist(edit.buffer), {}
  for _, window in ipairs(vim.fn.win_findbuf(edit.buffer)) do
    tops[window] = vim.api.nvim_win_call(window, vim.fn.winsaveview).topline
  end
  local mode = edit.buffer == vim.api.nvim_get_current_buf() and vim.fn.mode() or ''
  local swap_ends = mode:find('[vV\22]') and 'normal! o' or mode:find('[sS\19]') and 'normal! \7o\7'
  local anchor = vim.fn.getpos('v')

  return function()
    for _, mark in ipairs(marks) do
      if mark.mark:find("^'[%l<>]") then
        local line, column = moved(edit.hunks, mark.pos[2], mark.pos[3])
        vim.fn.setpos(mark.mark, { edit.buffer, line, column, mark.pos[4] })
      end
    end
    local line, column = moved(edit.hunks, anchor[2], anchor[3])
    if swap_ends and (line ~= vim.fn.line('v') or column ~= vim.fn.col('v')) then
      local view = vim.fn.winsaveview()
      vim.cmd(swap_ends)
      vim.fn.cursor(line, column)
      vim.cmd(swap_ends)
      vim.fn.winrestview(view)
    end
    for window, top in pairs(tops) do
      vim.api.nvim_win_call(window, function()
        local wanted = top == 1 and 1 or moved(edit.hunks, top, 1)
        if wanted ~= vim.fn.winsaveview().topline then
          vim.fn.winrestview({ topline = wanted })
        end
      end)
    end
  end
end

---@param edit selvage.Edit
local function change_text(edit)
  local buffer = edit.buffer
  for _, hunk in ipairs(edit.hunks) do
    local from, to, lines = hunk.from, hunk.to, hunk.lines
    local opens_lines = #lines > 1 and lines[1] == '' and vim.deep_equal(from, to)
    if opens_lines and from[2] == #vim.api.nvim_buf_get_lines(buffer, from[1], from[1] + 1, true)[1] then
      -- As text, this would push the folds and signs of that line down.
      vim.api.nvim_buf_set_lines(buffer, from[1] + 1, from[1] + 1, true, vim.list_slice(lines, 2))
    else
      vim.api.nvim_buf_set_text(buffer, from[1], from[2], to[1], to[2], lines)
    end
  end
  if edit.is_empty then
    vim.api.nvim_buf_set_lines(buffer, 0, -1, true, {})
  elseif #edit.hunks == 0 and vim.api.nvim_buf_call(buffer, vim.fn.wordcount).bytes == 0 then
    vim.api.nvim_buf_set_lines(buffer, 0, -1, true, { '' })
  end
  vim.bo[buffer].endofline = edit.is_terminated or edit.is_empty
end

--- Applies an edit if the buffer is still at the version that it was made for, and answers.
---@param edit selvage.Edit
function M.edit(edit)
  local buffer, record = edit.buffer, state.buffers[edit.buffer]
  changes.flush(buffer)
  if not record or record.version ~= edit.version then
    -- The report of the newer version is answer enough.
    return
  elseif not record.is_attached or record.is_loading or record.is_writing or must_wait(edit, record) then
    job.send('refused', { buffer = buffer })
    return
  end

  local options, tick = vim.bo[buffer], vim.b[buffer].changedtick
  local was_modifiable, was_modified, restore_places = options.modifiable, options.modified, remember_places(edit)
  record.is_applying, options.modifiable = true, true
  local is_applied = pcall(change_text, edit)
  record.is_applying, options.modifiable = false, was_modifiable
  if not is_applied and tick == vim.b[buffer].changedtick then
    job.send('refused', { buffer = buffer })
    return
  end
  record.remote_step = changes.undo_step(buffer)
  if is_applied then
    job.send('applied', changes.checkpoint(buffer, record))
    record.remote_version = record.version
  else
    changes.send_whole('reload', buffer)
  end
  options.modified = was_modified or not settings.is_on('auto_save')
  restore_places()
end

return M
