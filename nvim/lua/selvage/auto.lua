-- Taking a seat unasked in a folder that is hosted or mirrored on this machine. Elsewhere this only
-- looks for a few files, and starts no process.
local settings = require('selvage.settings')

local M = {}

local BEACON_GAP_MS = 500

local beacon
--- The folders that the user has left, or has been told about.
---@type table<string, boolean>
local declined = {}

--- As `StateDir::locate` in `folder/src/store/state.rs`.
---@return string
local function state_directory()
  local base = vim.env.XDG_STATE_HOME or ''
  if (vim.env.SELVAGE_STATE_DIR or '') ~= '' then
    return vim.env.SELVAGE_STATE_DIR
  elseif vim.startswith(base, '/') then
    return base .. '/selvage'
  end
  local is_mac = vim.uv.os_uname().sysname == 'Darwin'
  return vim.uv.os_homedir() .. (is_mac and '/Library/Application Support/selvage' or '/.local/state/selvage')
end

--- Whether the process that last locked a folder is running.
---@param root string
---@return boolean
local function is_kept(root)
  local lock = io.open(('%s/folders/%s/lock'):format(state_directory(), vim.fn.sha256(root):sub(1, 20)))
  if not lock then
    return false
  end
  local pid = tonumber((lock:read('*a') or ''):match('"pid":%s*(%d+)'))
  lock:close()
  return pid ~= nil and vim.uv.kill(pid, 0) == 0
end

--- The nearest hosted or mirrored folder, from a directory upward.
---@param directory string
---@return string?
local function kept_folder(directory)
  directory = vim.fn.resolve(directory)
  while not is_kept(directory) do
    local parent = vim.fs.dirname(directory)
    if parent == directory then
      return nil
    end
    directory = parent
  end
  return directory
end

---@param buffer integer
---@return string?
local function directory_of(buffer)
  local file = vim.api.nvim_buf_get_name(buffer)
  local is_file = vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == '' and vim.startswith(file, '/')
  return is_file and vim.fs.dirname(file) or nil
end

--- Whether `selvage lsp` syncs this Neovim's buffers, so that a second seat would double its typing.
---@return boolean
local function has_bridge()
  return package.loaded['vim.lsp'] ~= nil and #vim.lsp.get_clients({ name = 'selvage', _uninitialized = true }) > 0
end

--- The folder of the current file, else of the working directory, else of any other file.
---@return string?
local function wanted_folder()
  local current = directory_of(vim.api.nvim_get_current_buf())
  -- Git starts an editor for each commit message, and that is no visit to the room.
  if current and (current .. '/'):find('/%.git/') then
    return nil
  end
  local directories = { current or vim.fn.getcwd(), vim.fn.getcwd() }
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    directories[#directories + 1] = directory_of(buffer)
  end
  for _, directory in ipairs(directories) do
    local root = kept_folder(directory)
    if root and not declined[root] then
      return root
    end
  end
  return nil
end

--- A Neovim has one seat. It moves to the current file's room if it has no file open in its own.
---@param session table
local function look_from_seat(session)
  local state, directory = require('selvage.state'), directory_of(vim.api.nvim_get_current_buf())
  local is_elsewhere = state.root and directory and not state.buffers[vim.api.nvim_get_current_buf()]
  local root = is_elsewhere and kept_folder(directory --[[@as string]])
  if not root or root == state.root or declined[root] then
    return
  elseif session.is_automatic() and not next(state.buffers) then
    session.leave(false)
    return session.enter_quietly(root)
  end
  declined[root] = true
  require('selvage.ui').warn('this file is in another room, so it is not live here; open it in another Neovim')
end

--- Takes a seat, if there is one to take.
function M.look()
  if not settings.is_on('auto_join') or vim.v.exiting ~= vim.NIL or not vim.uv.fs_stat(state_directory()) then
    return
  end
  local session = package.loaded['selvage.session']
  if has_bridge() then
    return session and session.is_automatic() and session.leave(false)
  elseif session and session.is_active() then
    return look_from_seat(session)
  end
  local root = wanted_folder()
  if root then
    require('selvage.session').enter_quietly(root)
  end
end

--- Keeps out of a folder's room from now on.
---@param root string
function M.decline(root)
  declined[root] = true
end

--- A folder's process takes its lock a moment before it listens, and then rewrites this file.
---@return string
local function beacon_file()
  return state_directory() .. '/started/keeper.json'
end

--- Changes whenever a folder's process has started.
---@return string
function M.last_start()
  local stat = vim.uv.fs_stat(beacon_file())
  return stat and ('%d.%d'):format(stat.mtime.sec, stat.mtime.nsec) or ''
end

--- Looks now, and whenever a folder comes to be hosted or mirrored.
function M.start()
  if not beacon and settings.is_on('auto_join') then
    beacon = assert(vim.uv.new_fs_poll())
    beacon:start(beacon_file(), BEACON_GAP_MS, vim.schedule_wrap(M.look))
  end
  M.look()
end

return M
