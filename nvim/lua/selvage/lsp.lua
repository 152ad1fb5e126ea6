-- Language servers' edits. Each is stamped, as it arrives, with the version of the buffer that the
-- server had when it was asked. If the room has changed the buffer since, the process makes the edit.
local changes = require('selvage.changes')
local job = require('selvage.job')
local state = require('selvage.state')
local ui = require('selvage.ui')

local M = {}

local PATIENCE_MS = 3000
-- Neovim drops a completion's import and snippet if the buffer changes while they are fetched.
local RESOLVE_HOLD_MS = 2000
--- Parts of the names of requests whose answers may hold edits.
local EDITING_REQUESTS = { 'formatting', 'rename', 'codeaction', 'completion', '/will', 'executecommand' }
--- A completion's own text is placed by the cursor, and `data` is the server's.
local UNSTAMPED = { textEdit = true, data = true, selvage = true }

---@class selvage.Stamp
---@field time number When the server was asked.
---@field version integer? The buffer's version then, if the file was open.
---@field tick integer? The server's own number for that version.

---@alias selvage.Stamps { time: number, buffers: table<integer, selvage.Stamp> }

local is_installed = false
local watched = setmetatable({}, { __mode = 'k' })
--- The command that each server is running, by the client's id. Its edits come as requests.
---@type table<integer, selvage.Stamps>
local running = {}
--- The edits that each buffer has had from the workspace edit that is being applied.
---@type table<integer, lsp.TextEdit[][]>?
local rounds

---@param uri string
---@return integer?
local function buffer_of(uri)
  local file = vim.uri_to_fname(uri)
  return vim.fn.bufexists(file) == 1 and vim.fn.bufadd(file) or nil
end

--- Brings a server up to date with every buffer, and has the process remember their texts.
---@param client vim.lsp.Client
---@return selvage.Stamps
local function take_stamps(client)
  pcall(function()
    require('vim.lsp._changetracking').flush(client)
  end)
  local seconds, microseconds = vim.uv.gettimeofday()
  local stamps = { time = seconds + microseconds / 1e6, buffers = {} }
  for buffer in pairs(state.buffers) do
    local tick = vim.lsp.util.buf_versions[buffer]
    stamps.buffers[buffer] = { time = stamps.time, version = changes.mark(buffer), tick = tick }
  end
  return stamps
end

--- Calls `visit` on every text edit in a message, with the URI of its file.
---@param node any
---@param uri string?
---@param visit fun(edit: table, uri: string)
local function each_edit(node, uri, visit)
  if type(node) ~= 'table' then
    return
  elseif type(node.newText) == 'string' and type(node.range) == 'table' then
    return uri and visit(node, uri)
  end
  uri = type(node.textDocument) == 'table' and node.textDocument.uri or uri
  for key, child in pairs(node) do
    if type(child) == 'table' and not UNSTAMPED[key] then
      each_edit(child, type(key) == 'string' and key:find('^file:') and key or uri, visit)
    end
  end
end

---@param result any
---@param params any What was asked. An edit that comes back from there keeps its stamp.
---@param uri string
---@param stamps selvage.Stamps
local function stamp(result, params, uri, stamps)
  local earlier, by_uri = {}, {}
  local function key(edit, file)
    return ('%s %s %s %s'):format(file, edit.range.start.line, edit.range.start.character, edit.newText)
  end
  each_edit(params, uri, function(edit, file)
    earlier[key(edit, file)] = edit.selvage
  end)
  each_edit(result, uri, function(edit, file)
    by_uri[file] = by_uri[file] or stamps.buffers[buffer_of(file) or 0] or { time = stamps.time }
    edit.selvage = next(earlier) and earlier[key(edit, file)] or by_uri[file]
  end)
end

---@param client vim.lsp.Client?
local function watch_requests(client)
  if not client or watched[client] then
    return
  end
  watched[client] = true
  local request = client.rpc.request
  ---@diagnostic disable-next-line: duplicate-set-field
  client.rpc.request = function(method, params, callback, ...)
    local may_edit = state.root and vim.iter(EDITING_REQUESTS):any(function(part)
      return method:lower():find(part, 1, true) ~= nil
    end)
    if not may_edit then
      return request(method, params, callback, ...)
    end
    local stamps, current = take_stamps(client), vim.api.nvim_get_current_buf()
    local uri = vim.tbl_get(type(params) == 'table' and params or {}, 'textDocument', 'uri')
    local held = method == 'completionItem/resolve' and state.buffers[current] or {}
    held.held_until = vim.uv.now() + RESOLVE_HOLD_MS
    running[client.id] = method == 'workspace/executeCommand' and stamps or running[client.id]
    uri = uri or vim.uri_from_bufnr(current)
    return request(method, params, function(failure, result, ...)
      held.held_until, running[client.id] = nil, running[client.id] ~= stamps and running[client.id] or nil
      pcall(stamp, result, params, uri, stamps)
      return callback(failure, result, ...)
    end, ...)
  end
end

--- Whether the room has changed a buffer since an edit was made for it.
---@param edit table?
---@param buffer integer?
---@return boolean
local function is_stale(edit, buffer)
  local record, version = state.buffers[buffer], edit and edit.selvage and edit.selvage.version
  return record ~= nil and version ~= nil and version < (record.remote_version or 0)
end

---@param edits table[]
---@param annotations table?
---@return boolean
local function is_confirmed(edits, annotations)
  for _, edit in ipairs(edits) do
    local annotation = annotations and annotations[edit.annotationId]
    if annotation and annotation.needsConfirmation then
      return vim.fn.confirm('Apply all changes?\n' .. annotation.label, '&Yes\n&No') == 1
    end
  end
  return true
end

---@param apply function Neovim's own `apply_text_edits`.
local function apply_text_edits(apply, edits, buffer, encoding, annotations)
  if not state.buffers[buffer] or type(edits) ~= 'table' or #edits == 0 then
    return apply(edits, buffer, encoding, annotations)
  end
  local fresh, stale, plain = {}, {}, {}
  for _, edit in ipairs(edits) do
    table.insert(is_stale(edit, buffer) and stale or fresh, edit)
    if edit.selvage then
      local from, to = edit.range.start, edit.range['end']
      plain[#plain + 1] = { from = { from.line, from.character }, to = { to.line, to.character }, text = edit.newText }
    end
  end
  local made = vim.list_extend(rounds and rounds[buffer] or {}, { plain })
  if rounds then
    rounds[buffer] = made
  end
  if #stale == 0 and #plain == 0 and vim.fn.mode():find('[iRs]') then
    -- A completion plugin puts its word in this way.
    return apply(edits, buffer, encoding, annotations)
  elseif #fresh > 0 then
    changes.by_tool(buffer, #plain > 0 and 'tool' or 'replacement', function()
      apply(fresh, buffer, encoding, annotations)
    end)
  end
  if #stale > 0 and is_confirmed(stale, annotations) then
    changes.flush(buffer)
    local version = stale[1].selvage.version
    local question = { what = 'carry_over', buffer = buffer, version = version, rounds = made, encoding = encoding }
    local _, failure = job.await(question, PATIENCE_MS)
    if failure then
      ui.warn(failure)
    end
  end
end

--- Neovim would pass over the edit of a buffer that has changed.
---@param apply function Neovim's own `apply_text_document_edit`.
local function apply_text_document_edit(apply, change, index, ...)
  local buffer, first = buffer_of(change.textDocument.uri), change.edits[1]
  if not buffer or not is_stale(first, buffer) then
    return apply(change, index, ...)
  end
  local version = change.textDocument.version
  if type(version) ~= 'number' or version <= first.selvage.tick then
    return vim.lsp.util.apply_text_edits(change.edits, buffer, ...)
  end
  -- The server went by a text that it was sent after the request.
  for _, edit in ipairs(change.edits) do
    edit.selvage = nil
  end
  return apply(change, 1, ...)
end

--- A server reads a file that is not open from the disk, where others may be changing it.
---@param edit lsp.WorkspaceEdit
---@return string[]
local function changed_on_disk(edit)
  local seen, changed = {}, {}
  each_edit(edit, nil, function(text_edit, uri)
    local file, asked = vim.uri_to_fname(uri), text_edit.selvage
    if asked and not asked.version and not seen[file] and require('selvage.buffers').is_in_folder(file) then
      local stat = vim.uv.fs_stat(file)
      changed[#changed + 1] = stat and stat.mtime.sec + stat.mtime.nsec / 1e9 > asked.time and file or nil
    end
    seen[file] = true
  end)
  return changed
end

---@param apply function Neovim's own `apply_workspace_edit`.
local function apply_workspace_edit(apply, edit, ...)
  local changed = changed_on_disk(edit)
  for _, file in ipairs(changed) do
    vim.fn.bufload(vim.fn.bufadd(file))
  end
  if #changed > 0 then
    local name = vim.fn.strtrans(vim.fn.fnamemodify(changed[1], ':.'))
    return ui.warn(name .. ' changed while the language server worked, so nothing was edited; try again')
  end
  rounds = {}
  local is_applied, failure = pcall(apply, edit, ...)
  rounds = nil
  if not is_applied then
    error(failure, 0)
  end
end

---@param handle function Neovim's own handler.
local function take_requested_edit(handle, failure, params, context, ...)
  pcall(stamp, params, nil, nil, running[context.client_id] or { time = math.huge, buffers = {} })
  return handle(failure, params, context, ...)
end

--- The wrappers stay for good, since another plugin may wrap them in turn. Outside a room they only pass calls on.
local function install()
  local function wrap(owner, name, wrapper)
    local own = owner[name]
    owner[name] = function(...)
      if state.root then
        return wrapper(own, ...)
      end
      return own(...)
    end
  end
  wrap(vim.lsp.util, 'apply_text_edits', apply_text_edits)
  wrap(vim.lsp.util, 'apply_text_document_edit', apply_text_document_edit)
  wrap(vim.lsp.util, 'apply_workspace_edit', apply_workspace_edit)
  wrap(vim.lsp.handlers, 'workspace/applyEdit', take_requested_edit)
  is_installed = true
end

---@param group integer
function M.watch(group)
  if not is_installed then
    install()
  end
  vim.tbl_map(watch_requests, vim.lsp.get_clients())
  vim.api.nvim_create_autocmd('LspAttach', {
    group = group,
    callback = function(event)
      watch_requests(vim.lsp.get_client_by_id(event.data.client_id))
    end,
  })
end

return M
