-- What other plugins may call. See `:help selvage-api`.
local M = {}

---@class selvage.Session
---@field root string The folder.
---@field mirror string? The folder again, unless this Neovim hosts it.
---@field status string
---@field people selvage.Person[]

--- The room that this Neovim is in.
---@return selvage.Session?
function M.session()
  local state = require('selvage.state')
  local root = state.root
  if not root then
    return nil
  end
  local mirror = not state.room.is_hosting and root or nil
  return { root = root, mirror = mirror, status = state.room.status, people = vim.deepcopy(state.room.people) }
end

--- One line of plain text for a status line, empty outside a room.
---@return string
function M.statusline()
  return require('selvage.status').text()
end

return M
