" Making the room's edits in a buffer, without disturbing its user or their tools.

let s:is_writing = 0
" Set from a Visual block until its insertion has been copied to the other lines.
let s:is_inserting_block = 0

function! selvage#apply#watch() abort
  augroup selvage_apply
    autocmd!
    autocmd ModeChanged * let s:is_inserting_block = v:event.old_mode ==# "\<C-V>"
          \ || s:is_inserting_block && (v:event.new_mode =~# '^i' || v:event.old_mode !~# '^i')
    autocmd SafeState * if mode() ==# 'n' | let s:is_inserting_block = 0 | endif
  augroup END
endfunction

" Makes an edit if the buffer is still at the version that it is for, and Vim is at rest.
function! selvage#apply#offered(edit) abort
  let l:record = getbufvar(a:edit.buffer, 'selvage', {})
  if empty(l:record) || l:record.version != a:edit.version
    return
  elseif !selvage#changes#is_reported(a:edit.buffer, l:record) || s:must_wait(a:edit)
    call selvage#server#report('refused', {'buffer': a:edit.buffer})
  else
    call selvage#presence#keep_following({-> selvage#apply#now(a:edit)})
  endif
endfunction

function! selvage#apply#now(edit) abort
  let [l:buffer, l:record] = [a:edit.buffer, getbufvar(a:edit.buffer, 'selvage')]
  let l:own = {'&modified': getbufvar(l:buffer, '&modified'), '&modifiable': getbufvar(l:buffer, '&modifiable')}
  let l:places = s:places(l:buffer)
  try
    call setbufvar(l:buffer, '&modifiable', 1)
    call selvage#presence#clear(l:buffer)
    call map(copy(a:edit.hunks), {_, hunk -> s:replace(l:buffer, hunk)})
    call setbufvar(l:buffer, '&endofline', a:edit.is_terminated ? 1 : 0)
  catch
    return selvage#changes#is_reported(l:buffer, l:record)
          \ ? selvage#server#report('refused', {'buffer': l:buffer}) : selvage#changes#send(l:buffer, 'reload')
  finally
    call map(l:own, {name, value -> setbufvar(l:buffer, name, value)})
  endtry
  call selvage#server#report('applied', selvage#changes#advance(l:buffer, l:record))
  let l:record.room_step = l:buffer == bufnr() ? changenr() : -1
  call selvage#tools#note_room_edit(l:buffer)
  call s:restore(l:buffer, l:places, a:edit.hunks)
  if a:edit.caret isnot v:null && l:buffer == bufnr() && mode() ==# 'n'
    call cursor(a:edit.caret[0] + 1, a:edit.caret[1] + 1)
  endif
endfunction

" Runs a function while no edit of the room's is made, as formatters need.
function! selvage#apply#undisturbed(action) abort
  let s:is_writing += 1
  try
    call a:action()
  finally
    let s:is_writing -= 1
  endtry
endfunction

" Whether Vim is in the middle of something that would overwrite or misplace the edit.
function! s:must_wait(edit) abort
  let l:is_interrupting = expand('<stack>') !~# '^function <SNR>\d\+_receive\['
  if s:is_writing || l:is_interrupting || selvage#tools#is_awaited()
    return 1
  elseif a:edit.buffer != bufnr()
    return 0
  elseif s:is_inserting_block && mode() ==# 'i' || mode() =~# '^[cr!]' || !empty(state('ox'))
    return 1
  elseif empty(complete_info(['mode']).mode)
    return 0
  endif
  " Completion remembers the line and column where it began.
  let l:row = line('.') - 1
  let l:Disturbs = {_, hunk -> hunk.from[0] <= l:row
        \ && (hunk.to[0] >= l:row || len(hunk.lines) - 1 != hunk.to[0] - hunk.from[0])}
  return !empty(filter(copy(a:edit.hunks), l:Disturbs))
endfunction

" Touches as few lines as it can, so that marks, signs and folds stay with theirs.
function! s:replace(buffer, hunk) abort
  let [l:first, l:new] = [a:hunk.from[0] + 1, copy(a:hunk.lines)]
  let l:old = getbufline(a:buffer, l:first, a:hunk.to[0] + 1)
  let l:new[0] = strpart(l:old[0], 0, a:hunk.from[1]) . l:new[0]
  let l:new[-1] .= strpart(l:old[-1], a:hunk.to[1])
  if l:new[-1] ==# l:old[-1] && l:new[0] !=# l:old[0]
    call remove(l:new, -1)
    call remove(l:old, -1)
  endif
  let l:common = min([len(l:old), len(l:new)])
  if l:common > 0 && setbufline(a:buffer, l:first, l:new[: l:common - 1])
        \ || len(l:new) > l:common && appendbufline(a:buffer, l:first + l:common - 1, l:new[l:common :])
        \ || len(l:old) > l:common && deletebufline(a:buffer, l:first + l:common, l:first + len(l:old) - 1)
    throw 'Selvage: the buffer cannot be changed now'
  endif
endfunction

" What Vim itself moves only by lines, or not at all.
function! s:places(buffer) abort
  let l:views = {}
  for l:window in win_findbuf(a:buffer)
    call win_execute(l:window, 'let l:views[l:window] = winsaveview()')
  endfor
  let l:anchor = a:buffer == bufnr() && mode() =~# "[vV\<C-V>]" ? getpos('v')[1:2] : []
  return {'views': l:views, 'anchor': l:anchor, 'marks': filter(getmarklist(a:buffer), 'v:val.mark =~# "[a-z]"')}
endfunction

function! s:restore(buffer, places, hunks) abort
  for l:mark in a:places.marks
    call setpos(l:mark.mark, [a:buffer] + s:moved(a:hunks, l:mark.pos[1:2]) + [0])
  endfor
  if !empty(a:places.anchor)
    call cursor(s:moved(a:hunks, a:places.anchor))
    normal! o
  endif
  for [l:window, l:view] in items(a:places.views)
    let [l:view.lnum, l:column] = s:moved(a:hunks, [l:view.lnum, l:view.col + 1])
    let l:view.curswant += l:view.curswant < v:maxcol ? l:column - 1 - l:view.col : 0
    let l:view.col = l:column - 1
    let l:view.topline = l:view.topline == 1 ? 1 : s:moved(a:hunks, [l:view.topline, 1])[0]
    call win_execute(str2nr(l:window), 'call winrestview(l:view)')
  endfor
endfunction

" Where a line and a column, counted from one, end up. In Insert mode the cursor stays in front of
" what others insert at it, so that two people's words do not interleave.
function! s:moved(hunks, place) abort
  let [l:row, l:byte] = [a:place[0] - 1, a:place[1] - 1]
  for l:hunk in a:hunks
    let [l:from, l:to, l:lines] = [l:hunk.from, l:hunk.to, l:hunk.lines]
    if [l:row, l:byte] == l:from && mode() ==# 'i' && (l:byte > 0 || l:lines[-1] !=# '')
      continue
    elseif l:row > l:to[0] || l:row == l:to[0] && l:byte >= l:to[1]
      let l:byte += l:row == l:to[0] ? len(l:lines[-1]) + (len(l:lines) == 1 ? l:from[1] : 0) - l:to[1] : 0
      let l:row += l:from[0] + len(l:lines) - 1 - l:to[0]
    elseif l:row > l:from[0] || l:row == l:from[0] && l:byte > l:from[1]
      let [l:row, l:byte] = l:from
    endif
  endfor
  return [l:row + 1, l:byte + 1]
endfunction
