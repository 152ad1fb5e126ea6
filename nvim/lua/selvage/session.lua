-- Entering a room, staying in it through the death of the process, and leaving it.
local apply = require('selvage.apply')
local auto = require('selvage.auto')
local buffers = require('selvage.buffers')
local changes = require('selvage.changes')
local job = require('selvage.job')
local lsp = require('selvage.lsp')
local presence = require('selvage.presence')
local settings = require('selvage.settings')
local state = require('selvage.state')
local status = require('selvage.status')
local tools = require('selvage.tools')
local ui = require('selvage.ui')

local M = {}

local LEAVE_PATIENCE_MS = 10000
local LONGEST_RESTART_WAIT_MS = 10000
-- A process that dies sooner than this after a restart is part of the same trouble.
local STEADY_SECONDS = 10
local LANDING_TIMEOUT_MS = 10000

---@class selvage.Entry
---@field way 'attach'|'find'|'wait'|'host'|'join'
---@field directory string
---@field link string?
---@field mirror string?
---@field server string?

---@class selvage.Visit
---@field entry selvage.Entry How to get in, and back in.
---@field on_entered fun(message: table)?
---@field start_buffer integer
---@field earlier_directory string?
---@field restarts integer
---@field unasked_at string? If nobody asked for this seat: the latest start of a folder's process then.
---@field settings table? What the process was started with.
---@field entered_at integer?

---@type selvage.Visit?
local visit
local handlers = {}

local function show_room()
  local by_file = vim.empty_dict()
  for _, person in ipairs(state.room.people) do
    if person.path and state.root then
      local file = state.root .. '/' .. person.path
      by_file[file] = vim.list_extend(by_file[file] or {}, { person.name })
    end
  end
  vim.g.selvage_file_peers, vim.g.selvage_following = by_file, state.room.following
  buffers.keep_swap_files()
  status.refresh()
  ui.announce('Presence')
end

local function finish()
  vim.api.nvim_create_augroup('selvage', {})
  job.stop()
  tools.stop()
  buffers.close_all()
  local had_entered, earlier = state.root ~= nil, visit and visit.earlier_directory
  if earlier and vim.fn.getcwd() == state.root then
    pcall(vim.api.nvim_set_current_dir, earlier)
  end
  visit, state.root = nil, nil
  state.reset('')
  show_room()
  if had_entered then
    ui.announce('Left')
  end
end

local start

--- The settings that the process reads only on entering.
---@return table
local function entry_settings()
  return { name = settings.text('display_name'), auto_save = settings.is_on('auto_save') }
end

--- Until the room has been entered a failure is final. After that, it is tried again for ever.
---@param current selvage.Visit
---@param reason string
---@param is_refusal boolean? Whether the process ran, and found no way in.
local function recover(current, reason, is_refusal)
  job.stop()
  if not state.root then
    finish()
    if current.unasked_at and is_refusal then
      -- The folder's process was still starting, or has stopped.
      return current.unasked_at ~= auto.last_start() and auto.look()
    elseif current.unasked_at then
      auto.decline(current.entry.directory)
    end
    return ui.fail(reason)
  end
  if current.entered_at and os.time() - current.entered_at > STEADY_SECONDS then
    current.restarts = 0
  end
  if current.restarts == 0 then
    ui.warn(reason .. '; keep typing, it merges once Selvage is back')
  end
  for buffer, record in pairs(state.buffers) do
    record.sharing = 'waiting'
    presence.clear(buffer)
  end
  state.reset('restarting')
  show_room()
  current.restarts, current.entered_at = current.restarts + 1, nil
  vim.defer_fn(function()
    if visit == current then
      start(current)
    end
  end, math.min(25 * 2 ^ current.restarts, LONGEST_RESTART_WAIT_MS))
end

---@param current selvage.Visit
function start(current)
  local failure = job.start(handlers, function(has_spoken, cause)
    local mismatch = '`%s` does not fit this plugin (%s); update both, or run `selvage setup nvim`'
    local death = ('the process died (%s)'):format(cause)
    recover(current, has_spoken and death or mismatch:format(settings.binary(), cause))
  end)
  if failure then
    return recover(current, failure)
  end
  local lands = not state.root and current.entry.way == 'join' and settings.is_on('open_on_join')
  current.settings = entry_settings()
  job.send(
    'enter',
    vim.tbl_extend('error', current.entry, current.settings, {
      pid = vim.fn.getpid(),
      landing_ms = lands and (settings.milliseconds('landing_timeout_ms') or LANDING_TIMEOUT_MS) or nil,
    })
  )
end

---@param group integer
local function watch_block_inserts(group)
  vim.api.nvim_create_autocmd('ModeChanged', {
    group = group,
    callback = function(event)
      apply.is_inserting_block = apply.is_inserting_block or vim.startswith(event.match, '\22:')
      vim.schedule(function()
        apply.is_inserting_block = apply.is_inserting_block and vim.fn.mode(true):find('i') ~= nil
      end)
    end,
  })
end

---@param message { root: string, keeps_folder: boolean }
function handlers.entered(message)
  local current = assert(visit)
  local is_first = not state.root
  state.root, current.entered_at = message.root, os.time()
  if not message.keeps_folder then
    current.entry = { way = 'wait', directory = message.root }
  end
  if is_first and not current.unasked_at and not buffers.is_in_folder(vim.fn.getcwd() .. '/file') then
    current.earlier_directory = vim.fn.getcwd()
    vim.api.nvim_set_current_dir(message.root)
  end
  local group = vim.api.nvim_create_augroup('selvage', {})
  vim.api.nvim_create_autocmd('VimLeavePre', {
    group = group,
    callback = function()
      M.leave(false)
    end,
  })
  buffers.watch(group)
  presence.watch(group)
  lsp.watch(group)
  watch_block_inserts(group)
  presence.publish()
  if is_first then
    current.on_entered(message)
    ui.announce('Joined', { root = message.root })
  end
end

function handlers.failed(message)
  recover(assert(visit), message.reason, true)
end

function handlers.room(message)
  state.room = message
  show_room()
end

function handlers.progress(message)
  if not state.root then
    state.room.status = ('copying %d of %d files'):format(message.done, message.total)
    vim.api.nvim_echo({ { 'Selvage: ' .. state.room.status } }, false, {})
  end
end

function handlers.land(place)
  if visit and vim.api.nvim_get_current_buf() == visit.start_buffer and vim.fn.mode() == 'n' then
    ui.go(place)
  end
end

function handlers.edit(edit)
  presence.keep_following(function()
    apply.edit(edit)
  end)
end

function handlers.resend(message)
  if state.buffers[message.buffer] then
    changes.send_whole('text', message.buffer)
  end
end

function handlers.sharing(message)
  buffers.sharing(message)
  presence.publish()
  status.refresh()
end

function handlers.orphaned(message)
  if state.buffers[message.buffer] then
    vim.bo[message.buffer].modified = true
  end
end

function handlers.tell(message)
  ui.tell(message.text, message.is_warning and vim.log.levels.WARN or vim.log.levels.INFO)
end

function handlers.chat(message)
  ui.tell(message.line, message.is_urgent and vim.log.levels.WARN or vim.log.levels.INFO)
  ui.announce('Message', { from = message.from, text = message.text })
end

handlers.moved, handlers.clean = buffers.moved, buffers.clean
handlers.carets, handlers.follow = presence.draw, presence.follow

--- Whether a room is being entered, or has been.
---@return boolean
function M.is_active()
  return visit ~= nil
end

--- Whether the seat was taken unasked.
---@return boolean
function M.is_automatic()
  return visit ~= nil and visit.unasked_at ~= nil
end

--- Takes a seat in the room of a folder that is hosted or mirrored, and says nothing.
---@param root string
function M.enter_quietly(root)
  local entry = { way = 'find', directory = root }
  visit = { entry = entry, on_entered = function() end, start_buffer = 0, restarts = 0, unasked_at = auto.last_start() }
  state.reset('connecting')
  start(visit)
end

---@param entry selvage.Entry
---@param on_entered fun(message: table)
function M.enter(entry, on_entered)
  local is_there = entry.way == 'attach' and buffers.is_in_folder(entry.directory .. '/file')
    or entry.way == 'host' and vim.fn.resolve(entry.directory) == state.root
  is_there = is_there and state.room.is_live
  if visit and visit.unasked_at and is_there and vim.deep_equal(visit.settings, entry_settings()) then
    return on_entered({ root = state.root })
  elseif visit and (visit.unasked_at or state.room.status:find('^ended')) then
    M.leave(false)
  elseif visit then
    return ui.fail('already in a room; use :SelvageLeave first')
  end
  visit = { entry = entry, on_entered = on_entered, start_buffer = vim.api.nvim_get_current_buf(), restarts = 0 }
  state.reset('connecting')
  start(visit)
end

---@param closes boolean Whether a room that this Neovim hosts ends, rather than pauses.
function M.leave(closes)
  for buffer in pairs(state.buffers) do
    changes.flush(buffer)
  end
  if state.root and state.room.status ~= 'restarting' then
    job.await({ what = 'leave', closes = closes }, LEAVE_PATIENCE_MS)
  end
  finish()
end

return M
