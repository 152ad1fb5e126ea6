-- The two sides of a conflict, side by side in a tab of their own.
local job = require('selvage.job')
local ui = require('selvage.ui')

local M = {}

---@class selvage.Sides
---@field line string The conflict, in a sentence.
---@field path string
---@field kept string[]? Absent if that side has no file.
---@field other string[]?

---@param name string
---@param lines string[]?
---@return integer
local function side_buffer(name, lines)
  return ui.scratch('conflict/' .. name, lines or { '(no file)' })
end

---@param id string
---@param sides selvage.Sides
local function show(id, sides)
  local kept, other = side_buffer('kept', sides.kept), side_buffer('other', sides.other)
  local function close()
    for _, buffer in ipairs({ kept, other }) do
      pcall(vim.api.nvim_buf_delete, buffer, { force = true })
    end
  end
  local function answer(take)
    return function()
      job.ask({ what = 'answer_conflict', id = id, take = take }, function()
        close()
        ui.tell(take and 'took the other side' or 'kept the file as it is')
      end)
    end
  end
  vim.cmd.sbuffer({ count = kept, mods = { tab = vim.fn.tabpagenr() } })
  local left = vim.api.nvim_get_current_win()
  local right = vim.api.nvim_open_win(other, true, { split = 'right', win = left })
  local titles = { [left] = 'The file now.  d: dismiss, keeping this', [right] = 'The other side.  t: take  q: later' }
  for window, title in pairs(titles) do
    local buffer = vim.api.nvim_win_get_buf(window)
    -- Only colours: a file type would start plugins and language servers.
    vim.bo[buffer].syntax = vim.filetype.match({ filename = sides.path }) or ''
    vim.api.nvim_set_option_value('winbar', title, { win = window, scope = 'local' })
    vim.api.nvim_win_call(window, vim.cmd.diffthis)
    vim.keymap.set('n', 't', answer(true), { buffer = buffer, nowait = true, desc = 'Take the other side' })
    vim.keymap.set('n', 'd', answer(false), { buffer = buffer, nowait = true, desc = 'Keep the file as it is' })
    vim.keymap.set('n', 'q', close, { buffer = buffer, nowait = true, desc = 'Decide later' })
  end
  vim.cmd('silent! normal! G[c')
  ui.tell(sides.line)
end

---@param id string
function M.open(id)
  job.ask({ what = 'conflict', id = id }, function(sides)
    show(id, sides)
  end)
end

return M
