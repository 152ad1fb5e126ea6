-- The `vim.g.selvage_*` options, and the two that commands remember between runs.
local M = {}

local FORMAT = 1

---@return string
local function file()
  return vim.fn.stdpath('state') .. '/selvage.json'
end

---@return table
local function remembered()
  local is_read, stored = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(file())))
  end)
  return is_read and type(stored) == 'table' and stored.version == FORMAT and stored or { version = FORMAT }
end

--- An option that is on unless it is `false` or, from Vimscript, `0`.
---@param name string
---@return boolean
function M.is_on(name)
  local value = vim.g['selvage_' .. name]
  return value ~= false and value ~= 0
end

---@param name string
---@return integer?
function M.milliseconds(name)
  local value = tonumber(vim.g['selvage_' .. name])
  return value and math.max(0, math.floor(value))
end

--- The option, else the environment's value, else what was remembered.
---@param name 'server_url'|'display_name'
---@return string?
function M.text(name)
  local function given(value)
    return type(value) == 'string' and value ~= '' and value or nil
  end
  return given(vim.g['selvage_' .. name]) or given(vim.env['SELVAGE_' .. name:upper()]) or given(remembered()[name])
end

--- Sets an option for this run, and for later ones that do not set it themselves.
---@param name 'server_url'|'display_name'
---@param value string?
function M.remember(name, value)
  vim.g['selvage_' .. name] = value
  local stored = remembered()
  stored[name] = value
  vim.fn.mkdir(vim.fs.dirname(file()), 'p')
  vim.fn.writefile({ vim.json.encode(stored) }, file())
end

--- The `selvage` program.
---@return string
function M.binary()
  return vim.g.selvage_binary or 'selvage'
end

return M
