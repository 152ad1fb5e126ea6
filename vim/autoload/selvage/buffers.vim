" Which buffers are synced, and what changes about a buffer while it is shared. A synced buffer has
" a record in b:selvage.

" The most that a live text may grow to.
let s:MOST_BYTES = 8 * 1024 * 1024
let s:MODELINE = '\v(^|\s)(vi|[vV]im[<=>]?\d*|ex):'
" The room is the swap file, and brings outside changes. Its text says how the last line ends.
" A rename that visits other files must come back to the text that it was made for, not a newer file.
let s:SHARED_OPTIONS = {'&swapfile': 0, '&autoread': 0, '&fixendofline': 0, '&readonly': 0, '&modifiable': 1,
      \ '&bufhidden': 'hide'}
let s:UNDO_KEYS = {'u': 'undo', 'U': 'undo', 'g-': 'undo', '<C-R>': 'redo', 'g+': 'redo'}
let s:is_renaming = 0

augroup selvage_buffers
  autocmd!
  autocmd BufEnter * ++nested call s:entered()
  autocmd BufUnload * call s:close(str2nr(expand('<abuf>')), 1)
  autocmd BufFilePost * if !s:is_renaming | call s:renamed(str2nr(expand('<abuf>'))) | endif
  autocmd BufWritePost * call s:written(str2nr(expand('<abuf>')), expand('<afile>:p'))
augroup END

function! selvage#buffers#synced() abort
  return filter(map(getbufinfo({'bufloaded': 1}), 'v:val.bufnr'), "!empty(getbufvar(v:val, 'selvage'))")
endfunction

" A buffer was read from its file, or has none yet.
function! selvage#buffers#read(buffer) abort
  if !s:is_file(a:buffer) || !selvage#server#start()
    return
  endif
  let l:lines = getbufline(a:buffer, 1, '$')
  call setbufvar(a:buffer, 'selvage_loaded', selvage#changes#text(a:buffer))
  " What others wrote must not set options. The seat may not be taken yet, so this has to ask.
  let l:ends = l:lines[: &modelines] + l:lines[max([0, len(l:lines) - &modelines]) :]
  if getbufvar(a:buffer, '&modeline') && match(l:ends, s:MODELINE) >= 0
        \ && get(selvage#server#await('is_kept', {'file': s:file(a:buffer)}), 'result', 0)
    call setbufvar(a:buffer, '&modeline', 0)
  endif
  if empty(getbufvar(a:buffer, 'selvage'))
    call s:open(a:buffer, 0)
  else
    call selvage#changes#send(a:buffer, 'reload')
  endif
endfunction

function! selvage#buffers#look_for_room() abort
  if selvage#server#start()
    call map(getbufinfo({'bufloaded': 1}), {_, info -> s:open(info.bufnr, info.changed)})
  endif
endfunction

" Opens every buffer afresh. After an orderly leave, the room has what they hold.
function! selvage#buffers#change_seat(is_orderly) abort
  for l:buffer in selvage#buffers#synced()
    call s:close(l:buffer, a:is_orderly)
  endfor
  if selvage#room().seat
    call selvage#apply#watch()
    call selvage#tools#watch()
    call selvage#buffers#look_for_room()
  elseif a:is_orderly
    call timer_start(500, {-> s:entered()})
  endif
endfunction

function! selvage#buffers#sharing(message) abort
  let [l:buffer, l:record] = [a:message.buffer, getbufvar(a:message.buffer, 'selvage', {})]
  if empty(l:record) || a:message.sharing ==# 'outside'
    return s:close(l:buffer, 0)
  endif
  let [l:record.sharing, l:record.claim] = [a:message.sharing, a:message.claim]
  if empty(l:record.own_options) && index(['writable', 'read_only'], l:record.sharing) >= 0
    call s:share(l:buffer, l:record)
  endif
  if !empty(l:record.own_options)
    call setbufvar(l:buffer, '&modifiable', l:record.sharing !=# 'read_only')
    if l:record.sharing ==# 'unlisted'
      " The file is gone, so the buffer is all that there is of it.
      call setbufvar(l:buffer, '&modified', 1)
    endif
    call selvage#buffers#keep_swap_files()
  endif
  call win_execute(bufwinid(empty(&buftype) ? bufnr() : l:buffer), 'call selvage#presence#publish()')
  call selvage#ui#draw_indicator()
endfunction

" Gives a shared buffer its swap file back for as long as the room does not get its typing.
function! selvage#buffers#keep_swap_files() abort
  for l:buffer in selvage#buffers#synced()
    let l:record = getbufvar(l:buffer, 'selvage')
    let l:is_safe = selvage#room().is_live && index(['writable', 'read_only'], l:record.sharing) >= 0
    if get(l:record.own_options, '&swapfile') && getbufvar(l:buffer, '&swapfile') == l:is_safe
      " A question about another swap file would eat the user's keys.
      let l:messages = &shortmess
      set shortmess+=A
      silent! call setbufvar(l:buffer, '&swapfile', !l:is_safe)
      let &shortmess = l:messages
    endif
  endfor
endfunction

function! selvage#buffers#moved(message) abort
  let l:record = getbufvar(a:message.buffer, 'selvage', {})
  if !empty(l:record)
    let l:record.moved_to = a:message.file
    call s:settle_soon(a:message.buffer)
  endif
endfunction

function! s:file(buffer) abort
  return getbufinfo(a:buffer)[0].name
endfunction

function! s:is_file(buffer) abort
  return bufloaded(a:buffer) && empty(getbufvar(a:buffer, '&buftype')) && s:file(a:buffer) =~# '^/'
        \ && !isdirectory(s:file(a:buffer)) && getfsize(s:file(a:buffer)) <= s:MOST_BYTES
endfunction

function! s:is_in_folder(file) abort
  let l:directory = resolve(fnamemodify(a:file, ':h')) . '/'
  return selvage#room().seat && stridx(l:directory, substitute(selvage#room().root, '/\=$', '/', '')) == 0
endfunction

function! s:open(buffer, is_modified) abort
  if !s:is_file(a:buffer) || !empty(getbufvar(a:buffer, 'selvage'))
    return
  elseif !s:is_in_folder(s:file(a:buffer))
    return selvage#server#report('near', {'file': s:file(a:buffer)})
  elseif &encoding !=# 'utf-8'
    return selvage#ui#warn('sharing needs `set encoding=utf-8` in your vimrc')
  elseif getbufvar(a:buffer, '&fileencoding') !~# '^\%(utf-8\)\=$' || getbufvar(a:buffer, '&fileformat') ==# 'mac'
    return
  endif
  let l:record = selvage#changes#new_record(a:buffer)
  call setbufvar(a:buffer, 'selvage', l:record)
  call setbufvar(a:buffer, 'selvage_is_stale', 0)
  call setbufvar(a:buffer, '&modeline', 0)
  call selvage#server#report('open', {'seat': selvage#room().seat, 'buffer': a:buffer, 'version': l:record.version,
        \ 'file': s:file(a:buffer), 'text': selvage#changes#text(a:buffer),
        \ 'is_modified': a:is_modified ? v:true : v:false, 'loaded': getbufvar(a:buffer, 'selvage_loaded', v:null)})
endfunction

" Sets a buffer up for other people's edits. It stays so until the room is left.
function! s:share(buffer, record) abort
  for [l:name, l:value] in items(s:SHARED_OPTIONS)
    let l:own = getbufvar(a:buffer, l:name)
    let a:record.own_options[l:name] = l:own < 0 ? &g:autoread : l:own
    call setbufvar(a:buffer, l:name, l:value)
  endfor
  execute printf('autocmd selvage_buffers BufWriteCmd <buffer=%d> ++nested call selvage#write#write()', a:buffer)
  execute printf('autocmd selvage_buffers FileChangedShell <buffer=%d> let v:fcs_choice = ""', a:buffer)
  call s:settle_soon(a:buffer)
endfunction

function! s:close(buffer, is_in_step) abort
  let l:record = getbufvar(a:buffer, 'selvage', {})
  if empty(l:record)
    return
  endif
  if selvage#room().seat
    call selvage#changes#flush(a:buffer)
  endif
  call selvage#server#report('close', {'buffer': a:buffer})
  call selvage#presence#clear(a:buffer)
  call setbufvar(a:buffer, 'selvage', {})
  if !empty(l:record.own_options)
    if a:is_in_step
      call setbufvar(a:buffer, 'selvage_loaded', selvage#changes#text(a:buffer))
      call setbufvar(a:buffer, 'selvage_is_stale', 1)
    endif
    execute printf('autocmd! selvage_buffers * <buffer=%d>', a:buffer)
    call map(l:record.own_options, {name, value -> name ==# '&readonly' || setbufvar(a:buffer, name, value)})
  endif
endfunction

" Some things can only be done to the current buffer, so a hidden one waits until it is entered.
function! s:settle_soon(buffer) abort
  for l:window in win_findbuf(a:buffer)[:0]
    call win_execute(l:window, 'call ' . expand('<SID>') . 'entered()')
  endfor
endfunction

function! s:entered() abort
  let l:record = getbufvar('%', 'selvage', {})
  if empty(l:record)
    return s:read_again()
  elseif !empty(l:record.own_options) && !exists('b:selvage_has_keys')
    let b:selvage_has_keys = 1
    " A key that the user has for something else is left alone.
    for [l:key, l:what] in filter(items(s:UNDO_KEYS), {_, key -> maparg(key[0], 'n') =~? '^$\|undo\|redo'})
      execute printf('nnoremap <buffer> %s <Cmd>call selvage#changes#step("%s", "%s")<CR>',
            \ l:key, l:what, substitute(l:key, '<', '\\<lt>', ''))
    endfor
  endif
  if has_key(l:record, 'moved_to')
    call s:take_name(remove(l:record, 'moved_to'))
  endif
endfunction

" The room rewrote the file with the buffer's own text, and Vim would ask about that at the next :write.
function! s:read_again() abort
  if get(b:, 'selvage_is_stale') && mode() ==# 'n' && filereadable(expand('%'))
    let b:selvage_is_stale = 0
    if readfile(expand('%')) ==# getline(1, '$')
      silent! noautocmd edit!
    endif
  endif
endfunction

function! s:take_name(file) abort
  let l:earlier = s:file(bufnr())
  " ALE would go on using the buffer, which its language servers know only by the old name.
  let l:had_servers = exists('*ale#lsp#CloseDocument') && ale#lsp#CloseDocument(bufnr())
  let s:is_renaming = 1
  try
    call s:drop_unused(a:file)
    execute 'silent keepalt file' fnameescape(fnamemodify(a:file, ':.'))
    call s:drop_unused(l:earlier)
    call selvage#write#adopt_file()
  catch /^Vim(file):E95:/
    call s:close(bufnr(), 0)
    call selvage#ui#warn('another buffer has the new name of a moved file, so its old buffer is no longer shared')
  finally
    let s:is_renaming = 0
  endtry
  if l:had_servers
    call ale#Queue(0)
  endif
endfunction

function! s:drop_unused(file) abort
  for l:other in filter(getbufinfo(), {_, info -> info.name ==# a:file && !info.changed && empty(info.windows)})
    execute 'bwipeout' l:other.bufnr
  endfor
endfunction

function! s:renamed(buffer) abort
  call s:close(a:buffer, 0)
  call setbufvar(a:buffer, 'selvage_loaded', v:null)
  call s:open(a:buffer, getbufvar(a:buffer, '&modified'))
endfunction

function! s:written(buffer, file) abort
  if a:file !=# s:file(a:buffer) || !s:is_file(a:buffer) || !selvage#server#start()
    return
  endif
  call setbufvar(a:buffer, 'selvage_loaded', selvage#changes#text(a:buffer))
  let l:record = getbufvar(a:buffer, 'selvage', {})
  if empty(l:record)
    call s:open(a:buffer, 0)
  elseif empty(l:record.own_options)
    call selvage#changes#flush(a:buffer)
    call selvage#server#report('written', {'buffer': a:buffer})
  endif
endfunction
