" Telling the user things, and taking them places.

let s:TOAST_MS = 8000
let s:TOAST_LINES = 8

let s:toast = {'window': 0, 'lines': []}
let s:indicator = 0

augroup selvage_ui
  autocmd!
  autocmd BufEnter,VimResized * call selvage#ui#draw_indicator()
augroup END

function! selvage#ui#tell(text) abort
  call s:say(a:text, 'None')
endfunction

function! selvage#ui#warn(text) abort
  call s:say(a:text, 'WarningMsg')
endfunction

" Vim has no window bar for text, so the room shows in the top right corner.
function! selvage#ui#draw_indicator() abort
  let l:text = get(g:, 'selvage_indicator', 1) && &statusline !~# 'selvage#' ? selvage#statusline() : ''
  if s:indicator
    call popup_close(s:indicator)
  endif
  let s:indicator = empty(l:text) ? 0 : popup_create(l:text, {'pos': 'topright', 'line': 1, 'col': &columns,
        \ 'tabpage': -1, 'padding': [0, 1, 0, 1], 'wrap': 0, 'maxwidth': &columns * 2 / 3, 'zindex': 1})
  redrawstatus!
endfunction

" Shows a place in the current window. The file's name never passes through a command line.
function! selvage#ui#go(place) abort
  let l:buffer = bufadd(a:place.file)
  if l:buffer != bufnr()
    call setbufvar(l:buffer, '&buflisted', 1)
    execute 'silent hide buffer' l:buffer
  endif
  if a:place.at isnot v:null
    call cursor(a:place.at[0] + 1, a:place.at[1] + 1)
    normal! zv
  endif
  call selvage#presence#publish()
  redraw
endfunction

" Runs a command that opens a window, and puts lines there for reading.
function! selvage#ui#scratch(name, lines, opening) abort
  let l:name = 'selvage://' . a:name
  if bufexists(l:name)
    execute 'bwipeout!' bufadd(l:name)
  endif
  execute a:opening
  setlocal buftype=nofile bufhidden=wipe nobuflisted noswapfile nomodeline
  execute 'silent file' l:name
  call setline(1, a:lines)
  setlocal nomodifiable
endfunction

" Shows lines in a window of their own, which `q` closes.
function! selvage#ui#show(name, lines, filetype) abort
  call selvage#ui#scratch(a:name, a:lines, 'botright new')
  let &l:filetype = a:filetype
  nnoremap <buffer> <nowait> q <Cmd>bwipeout<CR>
  redraw
endfunction

" Calls a function with the index of the item that the user chooses.
function! selvage#ui#choose(title, items, on_choice) abort
  if len(a:items) == 1
    return a:on_choice(0)
  endif
  call popup_menu(a:items, {'title': ' ' . a:title . ' ', 'maxheight': &lines - 6,
        \ 'callback': {_, number -> number > 0 ? a:on_choice(number - 1) : 0}})
  redraw
endfunction

" A hit-enter prompt would hold up everyone's edits and eat a key, so what does not fit is a popup.
function! s:say(text, group) abort
  let l:line = 'Selvage: ' . a:text
  if mode() ==# 'n' && strdisplaywidth(l:line) < v:echospace
    redraw
    execute 'echohl' a:group
    echomsg l:line
    echohl None
  else
    call add(s:toast.lines, a:text)
    call s:draw_toast()
    call timer_start(s:TOAST_MS, {-> [remove(s:toast.lines, 0), s:draw_toast()]})
  endif
endfunction

function! s:draw_toast() abort
  if s:toast.window
    call popup_close(s:toast.window)
  endif
  let l:is_cursor_low = screenpos(0, line('.'), 1).row > &lines / 2
  let l:lines = s:toast.lines[max([0, len(s:toast.lines) - s:TOAST_LINES]) :]
  let s:toast.window = empty(l:lines) ? 0 : popup_create(l:lines, {
        \ 'pos': l:is_cursor_low ? 'topright' : 'botright', 'line': l:is_cursor_low ? 2 : &lines - &cmdheight - 1,
        \ 'col': &columns, 'maxwidth': min([100, &columns - 4]), 'maxheight': &lines / 2 - 2,
        \ 'title': ' Selvage ', 'border': [], 'tabpage': -1})
endfunction
