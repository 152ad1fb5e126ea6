-- Which buffers are synced, and what changes about a buffer while it is shared.
local changes = require('selvage.changes')
local job = require('selvage.job')
local state = require('selvage.state')
local ui = require('selvage.ui')
local write = require('selvage.write')

local M = {}

-- The most that a live text may grow to.
local MOST_BYTES = 8 * 2 ^ 20
local UNDO_PATIENCE_MS = 3000
local WRITE_BACK_PATIENCE_MS = 500
local UNDO_KEYS = { u = 'undo', U = 'undo', ['g-'] = 'undo', ['<C-r>'] = 'redo', ['g+'] = 'redo' }
-- The room is the swap file, and brings outside changes. Its text says how the last line ends.
local SHARED_OPTIONS = { swapfile = false, autoread = false, fixendofline = false, readonly = false, modifiable = true }
---@type selvage.Buffer
local NEW_RECORD = {
  version = 0,
  changes = {},
  touched = 0,
  replaced = 0,
  causes = {},
  line_count = 0,
  is_terminated = false,
  is_attached = false,
}

local shared_group = vim.api.nvim_create_augroup('selvage.shared', {})
local is_renaming = false

---@param file string
---@return boolean
function M.is_in_folder(file)
  local directory = vim.fn.resolve(vim.fs.dirname(file))
  return state.root ~= nil and vim.startswith(directory .. '/', (state.root:gsub('/?$', '/', 1)))
end

---@param buffer integer
---@return boolean
local function may_sync(buffer)
  local file = vim.api.nvim_buf_get_name(buffer)
  local is_file = vim.bo[buffer].buftype == '' and file:sub(1, 1) == '/' and vim.fn.isdirectory(file) == 0
  local size = vim.api.nvim_buf_get_offset(buffer, vim.api.nvim_buf_line_count(buffer))
  local is_text = vim.api.nvim_buf_is_loaded(buffer) and changes.is_text(buffer) and size <= MOST_BYTES
  return is_text and is_file and M.is_in_folder(file)
end

--- The lines of a modified buffer as they were last read or written, from a copy of its undo tree.
---@param buffer integer
---@return string[]?
local function lines_as_loaded(buffer)
  local copy, tree = vim.api.nvim_create_buf(false, true), vim.fn.tempname()
  local is_found, lines = pcall(function()
    vim.api.nvim_buf_set_lines(copy, 0, -1, true, vim.api.nvim_buf_get_lines(buffer, 0, -1, true))
    vim.api.nvim_buf_call(buffer, function()
      vim.cmd('silent wundo! ' .. vim.fn.fnameescape(tree))
    end)
    vim.api.nvim_buf_call(copy, function()
      vim.cmd('silent rundo ' .. vim.fn.fnameescape(tree))
      vim.cmd('silent earlier 1f')
    end)
    return vim.api.nvim_buf_get_lines(copy, 0, -1, true)
  end)
  os.remove(tree)
  vim.api.nvim_buf_delete(copy, { force = true })
  return is_found and lines or nil
end

---@param buffer integer
---@param what 'undo'|'redo'
local function undo(buffer, what)
  local count = vim.v.count1
  changes.flush(buffer)
  local outcome, failure = job.await({ what = what, buffer = buffer, count = count }, UNDO_PATIENCE_MS)
  if failure then
    ui.warn(job.is_running() and failure or 'cannot undo until the Selvage process is back')
  elseif not outcome then
    vim.api.nvim_echo({ { what == 'undo' and 'Already at oldest change' or 'Already at newest change' } }, false, {})
  elseif buffer == vim.api.nvim_get_current_buf() then
    vim.bo.modified = true
    vim.fn.cursor(outcome[1] + 1, outcome[2] + 1)
  end
end

--- Sets a buffer up for other people's edits. It stays so until the room is left.
---@param buffer integer
---@param record selvage.Buffer
local function share(buffer, record)
  local is_first = not record.own_options
  record.own_options = record.own_options or {}
  for name, value in pairs(SHARED_OPTIONS) do
    if is_first then
      local own = vim.bo[buffer][name]
      record.own_options[name] = own == nil and vim.go[name] or own
    end
    vim.bo[buffer][name] = value
  end
  vim.bo[buffer].modifiable = record.sharing ~= 'read_only'
  for key, what in pairs(UNDO_KEYS) do
    vim.keymap.set('n', key, function()
      undo(buffer, what)
    end, { buffer = buffer, desc = 'Selvage: ' .. what .. ' only my own changes' })
  end
  vim.api.nvim_clear_autocmds({ group = shared_group, buffer = buffer })
  local function on(event, callback)
    vim.api.nvim_create_autocmd(event, { group = shared_group, buffer = buffer, nested = true, callback = callback })
  end
  on('BufWriteCmd', write.write)
  on('FileChangedShell', function()
    vim.v.fcs_choice = ''
  end)
end

--- Gives a shared buffer its swap file back for as long as the room does not get its typing.
function M.keep_swap_files()
  for buffer, record in pairs(state.buffers) do
    local is_safe = state.room.is_live and (record.sharing == 'writable' or record.sharing == 'read_only')
    local is_wanted = record.own_options and record.own_options.swapfile and not is_safe
    if record.own_options and vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].swapfile ~= is_wanted then
      -- A question about another swap file would eat the user's keys.
      local messages = vim.o.shortmess
      vim.opt.shortmess:append('A')
      vim.api.nvim_buf_call(buffer, function()
        vim.cmd(is_wanted and 'silent! setlocal swapfile | silent! preserve' or 'setlocal noswapfile')
      end)
      vim.o.shortmess = messages
    end
  end
end

--- Stops syncing a buffer, and gives it back as it was.
---@param buffer integer
function M.close(buffer)
  local record = state.buffers[buffer]
  if not record then
    return
  end
  changes.flush(buffer)
  state.buffers[buffer] = nil
  job.send('close', { buffer = buffer })
  if record.own_options and vim.api.nvim_buf_is_valid(buffer) then
    vim.api.nvim_clear_autocmds({ group = shared_group, buffer = buffer })
    require('selvage.presence').clear(buffer)
    for key in pairs(UNDO_KEYS) do
      pcall(vim.keymap.del, 'n', key, { buffer = buffer })
    end
    record.own_options.readonly = nil
    for name, value in pairs(record.own_options) do
      pcall(vim.api.nvim_set_option_value, name, value, { buf = buffer })
    end
  end
end

--- Closes every buffer. One whose file was rewritten with its own text is read again, since Neovim
--- would otherwise ask about that at the next `:write`.
function M.close_all()
  for buffer, record in pairs(state.buffers) do
    M.close(buffer)
    local function is_on_disk()
      local is_read, lines = pcall(vim.fn.readfile, vim.api.nvim_buf_get_name(buffer))
      return is_read and vim.deep_equal(#lines > 0 and lines or { '' }, vim.api.nvim_buf_get_lines(buffer, 0, -1, true))
    end
    local has_changed = record.own_options and record.is_attached and record.first_tick ~= vim.b[buffer].changedtick
    if has_changed and vim.v.exiting == vim.NIL and job.wait(WRITE_BACK_PATIENCE_MS, is_on_disk) then
      vim.api.nvim_buf_call(buffer, function()
        vim.cmd('silent! edit!')
      end)
    end
  end
end

--- Starts syncing a buffer, or starts again after it was read or the process restarted.
---@param buffer integer
---@param was_read boolean?
function M.open(buffer, was_read)
  if not may_sync(buffer) then
    return M.close(buffer)
  end
  local known = state.buffers[buffer]
  local record = known or vim.deepcopy(NEW_RECORD)
  state.buffers[buffer], record.is_loading = record, false
  record.marked, record.first_tick = nil, record.first_tick or vim.b[buffer].changedtick
  if not record.is_attached then
    changes.attach(buffer, record, function()
      -- `:edit!` detaches too, and has attached again by now.
      if state.buffers[buffer] == record and not record.is_attached then
        M.close(buffer)
      end
    end)
  end
  if known and was_read then
    if record.own_options then
      share(buffer, record)
      record.remote_step = changes.undo_step(buffer)
    end
    return changes.send_whole('reload', buffer)
  end
  local is_modified = vim.bo[buffer].modified and not was_read
  changes.send_whole('open', buffer, {
    file = vim.api.nvim_buf_get_name(buffer),
    is_modified = is_modified,
    loaded = is_modified and not known and lines_as_loaded(buffer) or nil,
  })
end

--- Opens every loaded buffer, and those that come later.
---@param group integer
function M.watch(group)
  local function on(events, callback)
    vim.api.nvim_create_autocmd(events, {
      group = group,
      callback = function(event)
        callback(event.buf, state.buffers[event.buf], event)
      end,
    })
  end
  on({ 'BufReadPost', 'BufNewFile' }, function(buffer)
    M.open(buffer, true)
  end)
  on('BufReadPre', function(_, record)
    if record then
      record.is_loading = true
    end
  end)
  on('BufUnload', changes.flush)
  require('selvage.tools').watch(group, changes.flush)
  on('BufFilePost', function(buffer)
    if not is_renaming then
      M.close(buffer)
      M.open(buffer)
    end
  end)
  on('BufWritePost', function(buffer, record, event)
    if not record then
      M.open(buffer)
    elseif not record.own_options and event.match == vim.api.nvim_buf_get_name(buffer) then
      write.written(buffer)
    end
  end)
  on('SwapExists', function(_, _, event)
    -- A swap file whose Neovim crashed may hold work, so only a running one's is passed over.
    if M.is_in_folder(vim.fn.fnamemodify(event.file, ':p')) and (vim.fn.swapinfo(vim.v.swapname).pid or 0) ~= 0 then
      vim.v.swapchoice = 'e'
    end
  end)
  on('OptionSet', function(_, _, event)
    if event.match == 'endofline' then
      local buffer = vim.api.nvim_get_current_buf()
      vim.schedule(function()
        changes.flush(buffer)
      end)
    end
  end)
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    M.open(buffer)
  end
end

---@param message { buffer: integer, sharing: string, claim: string? }
function M.sharing(message)
  local buffer, record = message.buffer, state.buffers[message.buffer]
  if message.sharing == 'outside' then
    return M.close(buffer)
  elseif not record then
    return
  end
  local earlier = record.sharing
  record.sharing, record.claim = message.sharing, message.claim
  local is_shared = record.own_options or record.sharing == 'writable' or record.sharing == 'read_only'
  if is_shared and earlier ~= record.sharing then
    share(buffer, record)
    M.keep_swap_files()
  end
end

--- Gives a buffer the new name of its file, for `:write` and for its language servers too.
---@param buffer integer
---@param file string
---@return boolean
local function rename(buffer, file)
  local clients, runs_autocommands = vim.lsp.get_clients({ bufnr = buffer }), false
  for _, client in ipairs(clients) do
    pcall(vim.lsp.buf_detach_client, buffer, client.id)
  end
  local probe = vim.api.nvim_create_autocmd('BufFilePost', {
    buffer = buffer,
    callback = function()
      runs_autocommands = true
    end,
  })
  is_renaming = true
  local is_renamed = pcall(vim.api.nvim_buf_set_name, buffer, file)
  is_renaming = false
  vim.api.nvim_del_autocmd(probe)
  for _, client in ipairs(clients) do
    pcall(vim.lsp.buf_attach_client, buffer, client.id)
  end
  local function adopt()
    if state.buffers[buffer] then
      write.adopt_file(buffer)
    end
  end
  if is_renamed and runs_autocommands then
    adopt()
  elseif is_renamed then
    -- The news came while another autocommand was waiting for something.
    vim.api.nvim_create_autocmd('SafeState', { once = true, nested = true, callback = adopt })
  end
  return is_renamed
end

---@param message { buffer: integer, file: string }
function M.moved(message)
  local buffer, earlier = message.buffer, vim.api.nvim_buf_get_name(message.buffer)
  local function buffer_of(file)
    return vim.fn.bufexists(file) == 1 and vim.fn.bufadd(file) or buffer
  end
  -- Its windows stay open, so that the user stays where they are.
  local function replace(unused, by)
    if unused ~= by and not vim.bo[unused].modified then
      for _, window in ipairs(vim.fn.win_findbuf(unused)) do
        vim.api.nvim_win_set_buf(window, by)
      end
      pcall(vim.api.nvim_buf_delete, unused, {})
    end
  end
  local other = buffer_of(message.file)
  if other ~= buffer and other == vim.api.nvim_get_current_buf() then
    M.close(buffer)
    return replace(buffer, other)
  end
  replace(other, buffer)
  if rename(buffer, message.file) then
    -- Renaming leaves a buffer of the old name behind, as the alternate file.
    replace(buffer_of(earlier), buffer)
  else
    M.close(buffer)
    ui.warn('another modified buffer has the new name of a moved file, so its old buffer is no longer shared')
  end
end

--- The folder's process has what the buffer held at this version.
---@param message { buffer: integer, version: integer }
function M.clean(message)
  local record = state.buffers[message.buffer]
  if record and record.version == message.version and #record.changes == 0 then
    vim.bo[message.buffer].modified = false
  end
end

return M
