-- `:checkhealth selvage`
local M = {}

local function check_program()
  local job, binary = require('selvage.job'), require('selvage.settings').binary()
  if vim.fn.executable(binary) == 0 then
    return vim.health.error(('cannot find the program `%s`'):format(binary), job.INSTALL)
  end
  local probe = vim.system({ binary, 'nvim', '--protocol', tostring(job.PROTOCOL), '--check' }):wait(10000)
  if probe.code == 0 then
    vim.health.ok(('%s, at %s'):format(vim.trim(probe.stdout), vim.fn.exepath(binary)))
  else
    local problem = ('`%s` does not fit this plugin: %s'):format(binary, vim.trim(probe.stderr):match('^[^\n]*'))
    vim.health.error(problem, 'update both, or run `selvage setup nvim`')
  end
end

function M.check()
  vim.health.start('Selvage')
  if vim.fn.has('nvim-0.10') == 0 then
    return vim.health.error('Selvage needs Neovim 0.10 or later')
  end
  check_program()
  if vim.fn.has('clipboard') == 0 then
    vim.health.info('there is no clipboard, so :SelvageCopyInvite shows the link instead')
  end
  local state = require('selvage.state')
  if not state.root then
    return vim.health.info('not in a room')
  end
  local report = state.room.is_live and vim.health.ok or vim.health.warn
  report(('the room of %s is %s, with %d other(s)'):format(state.root, state.room.status, #state.room.people))
  for buffer, record in pairs(state.buffers) do
    vim.health.info(('%s: %s'):format(vim.fn.bufname(buffer), record.sharing or 'waiting'))
  end
end

return M
