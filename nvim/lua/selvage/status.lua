-- The room in one line, for the window bar and for status lines.
local settings = require('selvage.settings')
local state = require('selvage.state')

local M = {}

local WINBAR = "%{%v:lua.require'selvage.status'.winbar()%}"
local MOST_NAMES = 6
local LINKS = {
  SelvageSession = 'Title',
  SelvageWarn = 'WarningMsg',
  SelvageCrown = 'Special',
  SelvageYou = 'Comment',
  SelvageFollow = 'MoreMsg',
  SelvageFollowed = 'Search',
  SelvageClaim = 'WarningMsg',
}
local NOTES = { waiting = 'waiting for the text', unlisted = 'not in the room', read_only = 'read-only' }

--- The pieces of the line, each with its highlight group, and whether any is out of the ordinary.
---@param buffer integer
---@return string[][]
---@return boolean
local function pieces(buffer)
  local room, record, list = state.room, state.buffers[buffer] or {}, { { 'Selvage', 'SelvageSession' } }
  local function add(text, group)
    if text then
      -- A status line would run `%{...}` in a name as code.
      table.insert(list, { (text:gsub('%%', '％')), group })
    end
  end
  add(not room.is_live and room.status:match('^[^:]*') or NOTES[record.sharing], 'SelvageWarn')
  add(room.pause and 'paused' or nil, 'SelvageWarn')
  local conflicts = room.conflicts == 1 and '1 conflict' or room.conflicts .. ' conflicts'
  add(room.conflicts > 0 and conflicts or nil, 'SelvageWarn')
  add(record.claim, 'SelvageClaim')
  add(room.proposals > 0 and room.proposals .. ' to review' or nil, 'SelvageWarn')
  add(room.following and 'following ' .. room.following, 'SelvageFollow')
  local is_notable = #list > 1
  add(room.name, 'SelvageYou')
  add(room.is_hosting and '(host)' or nil, 'SelvageCrown')
  for _, person in ipairs(vim.list_slice(room.people, 1, MOST_NAMES)) do
    local group = 'SelvagePeer' .. require('selvage.presence').number_of(person.colour)
    add(person.name, person.name == room.following and 'SelvageFollowed' or group)
    add(person.is_host and '(host)' or nil, 'SelvageCrown')
  end
  add(#room.people > MOST_NAMES and '+' .. (#room.people - MOST_NAMES) or nil, 'SelvageYou')
  return list, is_notable
end

---@param format fun(piece: string[]): string
---@return string
local function line(format)
  local list = state.room.status == '' and {} or pieces(vim.api.nvim_get_current_buf())
  return table.concat(vim.tbl_map(format, list), ' ')
end

---@return string
function M.text()
  return line(function(piece)
    return piece[1]
  end)
end

---@return string
function M.winbar()
  local text = line(function(piece)
    return '%#' .. piece[2] .. '#' .. piece[1] .. '%*'
  end)
  return text .. '%<'
end

--- Puts the bar on the windows of synced buffers, unless the user has one, and takes it off others.
function M.refresh()
  for name, link in pairs(LINKS) do
    vim.api.nvim_set_hl(0, name, { default = true, link = link })
  end
  for _, window in ipairs(vim.api.nvim_list_wins()) do
    local buffer, current = vim.api.nvim_win_get_buf(window), vim.wo[window].winbar
    local is_wanted = state.buffers[buffer] and settings.is_on('indicator')
    is_wanted = is_wanted and vim.api.nvim_win_get_config(window).relative == ''
    is_wanted = is_wanted and (vim.g.selvage_indicator ~= 'changes' or select(2, pieces(buffer)))
    if current == (is_wanted and '' or WINBAR) then
      pcall(vim.api.nvim_set_option_value, 'winbar', is_wanted and WINBAR or '', { win = window, scope = 'local' })
    end
  end
  vim.cmd('redrawstatus!')
end

--- Always listening, because a window remembers its bar for each buffer that it has shown.
vim.api.nvim_create_autocmd({ 'BufWinEnter', 'ColorScheme' }, {
  group = vim.api.nvim_create_augroup('selvage.status', {}),
  callback = M.refresh,
})

return M
