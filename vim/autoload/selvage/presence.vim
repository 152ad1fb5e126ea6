" Carets: drawing the others', publishing mine, and following one of them.

" Each colour's number, in order of first sight.
let s:numbers = {}
let s:types = []
" Where following last left the cursor. Finding it elsewhere means that the user moved.
let s:followed_to = []

augroup selvage_presence
  autocmd!
  autocmd CursorMoved,CursorMovedI,BufEnter,ModeChanged * call s:cursor_moved()
  autocmd ColorScheme * call map(copy(s:numbers), {colour, number -> s:define(str2nr(colour), number)})
augroup END

function! selvage#presence#clear(buffer) abort
  if bufloaded(a:buffer) && getbufvar(a:buffer, 'selvage_has_carets', 0)
    call setbufvar(a:buffer, 'selvage_has_carets', 0)
    call map(copy(s:types), {_, type -> prop_remove({'type': type, 'bufnr': a:buffer, 'all': 1})})
  endif
endfunction

function! selvage#presence#draw(message) abort
  let [l:buffer, l:record] = [a:message.buffer, getbufvar(a:message.buffer, 'selvage', {})]
  " Otherwise newer places are on their way.
  if empty(l:record) || l:record.version != a:message.version || !selvage#changes#is_reported(l:buffer, l:record)
    return
  endif
  call selvage#presence#clear(l:buffer)
  call setbufvar(l:buffer, 'selvage_has_carets', !empty(a:message.carets))
  for l:caret in a:message.carets
    let l:number = s:number_of(l:caret.colour)
    let [l:line, l:byte] = [l:caret.head[0] + 1, l:caret.head[1]]
    if l:caret.selection isnot v:null
      let [l:from, l:to] = l:caret.selection
      call prop_add(l:from[0] + 1, l:from[1] + 1,
            \ {'bufnr': l:buffer, 'type': 'SelvageSelection' . l:number, 'end_lnum': l:to[0] + 1, 'end_col': l:to[1] + 1})
    endif
    let l:mark = {'bufnr': l:buffer, 'type': 'SelvagePeer' . l:number}
    let l:width = len(matchstr(strpart(getbufline(l:buffer, l:line)[0], l:byte), '^.'))
    if l:width > 0
      call prop_add(l:line, l:byte + 1, extend({'length': l:width}, l:mark))
    endif
    " At the end of a line, the name itself marks the place.
    call prop_add(l:line, 0,
          \ extend({'text': ' ' . l:caret.name . ' ', 'text_align': 'after', 'text_padding_left': l:width > 0}, l:mark))
  endfor
endfunction

function! selvage#presence#publish() abort
  " In a picker or the help, I am still where I was.
  if !selvage#room().seat || !empty(&buftype)
    return
  endif
  let l:record = getbufvar('%', 'selvage', {})
  if empty(l:record) || selvage#changes#is_reported(bufnr(), l:record)
    call selvage#server#report('cursor', {'buffer': bufnr(),
          \ 'anchor': [line('v') - 1, col('v') - 1], 'head': [line('.') - 1, col('.') - 1],
          \ 'shape': mode() =~# '[VS]' ? 'lines' : mode() =~# "[vs\<C-V>\<C-S>]" ? 'characters' : 'exact'})
  endif
endfunction

" Runs something that may move the cursor, without that ending a follow.
function! selvage#presence#keep_following(action) abort
  let l:is_in_step = s:followed_to == s:here()
  call a:action()
  let s:followed_to = l:is_in_step ? s:here() : s:followed_to
endfunction

function! selvage#presence#start_following() abort
  let s:followed_to = s:here()
endfunction

function! selvage#presence#stop_following() abort
  let s:followed_to = []
  call selvage#server#ask('follow', {'name': v:null}, {-> 0})
endfunction

function! selvage#presence#follow(place) abort
  if s:followed_to == s:here() && s:is_at_rest()
    call selvage#ui#go(a:place)
    let s:followed_to = s:here()
  endif
endfunction

function! selvage#presence#land(place) abort
  if s:is_at_rest()
    call selvage#ui#go(a:place)
  endif
endfunction

function! s:is_at_rest() abort
  return mode(1) ==# 'n' && empty(getcmdwintype())
endfunction

function! s:here() abort
  return [bufnr(), line('.'), col('.')]
endfunction

function! s:cursor_moved() abort
  call selvage#presence#publish()
  if !empty(s:followed_to)
    call timer_start(0, {-> !empty(s:followed_to) && (mode() =~# '[iR]' || s:followed_to != s:here())
          \ && selvage#presence#stop_following()})
  endif
endfunction

function! s:number_of(colour) abort
  if !has_key(s:numbers, a:colour)
    let l:number = len(s:numbers) + 1
    let s:numbers[a:colour] = l:number
    call s:define(a:colour, l:number)
    for [l:name, l:priority] in [['SelvageSelection' . l:number, 10], ['SelvagePeer' . l:number, 11]]
      call prop_type_add(l:name, {'highlight': l:name, 'priority': l:priority})
      call add(s:types, l:name)
    endfor
  endif
  return s:numbers[a:colour]
endfunction

function! s:define(colour, number) abort
  let l:is_dark = &background ==# 'dark'
  let l:faded = map([0x10000, 0x100, 1], {_, unit -> (a:colour / unit % 0x100 + (l:is_dark ? 0 : 3 * 0xff)) / 4})
  execute printf('highlight default SelvagePeer%d guibg=#%06x guifg=#11111b ctermbg=%d ctermfg=0',
        \ a:number, a:colour, (&t_Co > 8 ? 9 : 1) + a:number % 6)
  execute printf('highlight default SelvageSelection%d guibg=#%02x%02x%02x %s', a:number,
        \ l:faded[0], l:faded[1], l:faded[2], &t_Co < 256 ? 'cterm=underline' : 'ctermbg=' . (l:is_dark ? 238 : 252))
endfunction
