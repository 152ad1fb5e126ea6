-- Declares the commands, and looks for a room once Neovim has started. Everything else loads when it is needed.
if vim.g.loaded_selvage then
  return
end
vim.g.loaded_selvage = true

---@type table<string, { desc: string, nargs: string?, bang: boolean?, range: boolean?, completes: string? }>
local commands = {
  Activity = { desc = 'List who did what, in the quickfix list' },
  ChangeServer = { desc = 'Show or set the relay to host on', nargs = '?', completes = 'servers' },
  Conflicts = { desc = 'Show a conflict, to take or dismiss it', nargs = '?', completes = 'conflicts' },
  CopyInvite = { desc = "Copy the room's link" },
  Diff = { desc = "Show the room's changes, or one person's", nargs = '?', completes = 'authors' },
  DisplayName = { desc = 'Show or set your name', nargs = '?' },
  Fetch = { desc = 'Fetch files that the mirror lacks', nargs = '?', completes = 'paths' },
  Follow = { desc = 'Follow a person', nargs = '?', completes = 'people' },
  GoTo = { desc = 'Jump to a person', nargs = '?', completes = 'people' },
  Host = { desc = 'Share the working directory', nargs = '?', completes = 'servers' },
  Join = { desc = 'Join a room by its link, or the room of this folder', nargs = '?', completes = 'folders' },
  Leave = { desc = 'Leave the room', bang = true },
  Open = { desc = 'Open a file of the room', nargs = '?', completes = 'paths' },
  Peers = { desc = 'List who is in the room, and what is claimed' },
  Resume = { desc = 'Answer the question of a folder that has paused' },
  Review = { desc = "Answer an agent's proposal", nargs = '?', completes = 'proposals' },
  Say = { desc = 'Say something, or show the conversation', nargs = '?', range = true, completes = 'mentions' },
  StopFollowing = { desc = 'Stop following' },
}

for name, command in pairs(commands) do
  vim.api.nvim_create_user_command('Selvage' .. name, function(call)
    if vim.fn.has('nvim-0.10') == 0 then
      return vim.notify('Selvage needs Neovim 0.10 or later', vim.log.levels.ERROR)
    end
    require('selvage.commands')[name](vim.trim(call.args), call)
  end, {
    desc = command.desc,
    nargs = command.nargs,
    bang = command.bang,
    range = command.range,
    complete = command.completes and function(lead)
      return require('selvage.commands').complete(command.completes, lead)
    end,
  })
end

-- A link holds the room's keys, so it is taken off the command line before the history sees it.
vim.api.nvim_create_autocmd('CmdlineLeave', {
  group = vim.api.nvim_create_augroup('selvage.link', {}),
  pattern = ':',
  callback = function()
    local command, link = vim.fn.getcmdline():match('^([%s:]*SelvageJ%a*)%s+(%S.*)')
    if link then
      require('selvage.commands').typed_link = not vim.v.event.abort and link or nil
      vim.fn.setcmdline(command)
    end
  end,
})

local is_due = false

local function look_soon()
  if not is_due and vim.g.selvage_auto_join ~= false and vim.g.selvage_auto_join ~= 0 then
    is_due = true
    vim.schedule(function()
      is_due = false
      if vim.fn.has('nvim-0.10') == 1 then
        require('selvage.auto').start()
      end
    end)
  end
end

vim.api.nvim_create_autocmd({ 'VimEnter', 'BufReadPost', 'BufNewFile', 'DirChanged', 'LspAttach' }, {
  group = vim.api.nvim_create_augroup('selvage.auto', {}),
  callback = look_soon,
})
-- A plugin manager may load this late.
if vim.v.vim_did_enter == 1 then
  look_soon()
end
