;;; selvage-lsp.el --- Keep buffers in a Selvage room  -*- lexical-binding: t -*-

;;; Commentary:

;; Written by `selvage setup emacs --write', which replaces it when run again.
;;
;; Eglot runs one server a buffer, and that place belongs to the language's own.  So this
;; talks to `selvage lsp' over a second connection, through the jsonrpc library that Eglot
;; also uses.  Eglot and lsp-mode are left alone.  M-x selvage lists what can be done.

;;; Code:

(require 'cl-lib)
(require 'jsonrpc)
(require 'project)
(require 'url-util)

(defvar selvage-command '("selvage" "lsp") "The program to start, and its arguments.")
(defvar selvage-options nil "A plist of initialization options, such as (:name \"Ada\").")

(defclass selvage--connection (jsonrpc-process-connection)
  ((root :initarg :root :reader selvage--root)
   (ready :initform nil :accessor selvage--ready)
   (seated :initform nil :accessor selvage--seated)
   (progress :initform nil :accessor selvage--progress)))

(defvar selvage--connections nil)
(defvar selvage--caret nil)
(defvar-local selvage--server nil)
(defvar-local selvage--uri nil "What the server knows this buffer as, once it is told.")
(defvar-local selvage--version nil)
(defvar-local selvage--timer nil)
(dolist (name '(selvage--server selvage--uri selvage--version selvage--timer))
  (put name 'permanent-local t))
(put 'selvage--schedule 'permanent-local-hook t)

;;;; Places

(defun selvage--file-uri (file)
  (concat "file://" (url-hexify-string (expand-file-name file) url-path-allowed-chars)))

(defun selvage--width (character) (if (> character #xffff) 2 1))

(defun selvage--position (place)
  (save-excursion
    (save-restriction
      (widen)
      (goto-char place)
      (forward-line 0)
      (list :line (1- (line-number-at-pos))
            :character (cl-loop for at from (point) below place sum (selvage--width (char-after at)))))))

(defun selvage--place (position)
  (save-excursion
    (save-restriction
      (widen)
      (goto-char (point-min))
      (forward-line (plist-get position :line))
      (let ((column (plist-get position :character)))
        (while (and (> column 0) (not (eolp)))
          (cl-decf column (selvage--width (char-after)))
          (forward-char)))
      (point))))

(defun selvage--text () (save-restriction (widen) (buffer-substring-no-properties 1 (point-max))))

(defun selvage--buffers (server)
  (cl-remove-if-not (lambda (buffer) (eq server (buffer-local-value 'selvage--server buffer))) (buffer-list)))

;;;; To the server

(defun selvage--notify (method document &rest params)
  (jsonrpc-notify selvage--server method `(:textDocument (:uri ,selvage--uri ,@document) ,@params)))

(defun selvage--flush ()
  "Tell the server all that it does not know of this buffer."
  (when (and selvage--server (selvage--ready selvage--server)
             (not (eql selvage--version (buffer-chars-modified-tick))))
    (setq selvage--version (buffer-chars-modified-tick))
    ;; A buffer that holds raw bytes cannot be written as JSON, and is not shared.
    (ignore-error wrong-type-argument
      (if selvage--uri
          (selvage--notify :textDocument/didChange `(:version ,selvage--version)
                           :contentChanges `[(:text ,(selvage--text))])
        (setq selvage--uri (selvage--file-uri buffer-file-name))
        (selvage--notify :textDocument/didOpen
                         `(:version ,selvage--version :languageId "" :text ,(selvage--text)))))))

(defun selvage--schedule (&rest _)
  "Report soon in a room.  Elsewhere there is no hurry."
  (when (and selvage--server (not selvage--timer))
    (setq selvage--timer
          (run-at-time (if (selvage--seated selvage--server) 0.02 2) nil #'selvage--report (current-buffer)))))

(defun selvage--report (buffer)
  (when (buffer-live-p buffer)
    (with-current-buffer buffer
      (setq selvage--timer nil)
      (selvage--flush)
      (when (and selvage--uri (selvage--seated selvage--server) (eq buffer (window-buffer))
                 (not (equal selvage--caret (cons buffer (point)))))
        (setq selvage--caret (cons buffer (point)))
        (jsonrpc-async-request selvage--server :textDocument/documentHighlight
                               `(:textDocument (:uri ,selvage--uri) :position ,(selvage--position (point))))))))

(defun selvage--saving ()
  (selvage--flush)
  (when selvage--uri (selvage--notify :textDocument/willSave nil :reason 1)))

(defun selvage--saved ()
  (selvage--flush)
  (when selvage--uri (selvage--notify :textDocument/didSave nil :text (selvage--text))))

(defun selvage--close ()
  (selvage--flush)
  (when selvage--uri (selvage--notify :textDocument/didClose nil))
  (selvage--forget))

(defun selvage--forget ()
  (when selvage--server (selvage--draw nil))
  (setq selvage--server nil selvage--uri nil selvage--version nil))

(defun selvage--open ()
  (when (and buffer-file-name (not (file-remote-p buffer-file-name)) enable-multibyte-characters
             (< (buffer-size) (* 8 1024 1024)) (executable-find (car selvage-command)))
    (unless (and selvage--server (equal selvage--uri (selvage--file-uri buffer-file-name)))
      (selvage--close)
      (setq selvage--server (selvage--connect))
      (add-hook 'after-change-functions #'selvage--schedule nil t)
      (selvage--flush))))

(defun selvage--killing ()
  "Close this buffer, and with a folder's last one a server that is in no room."
  (when-let* ((server selvage--server))
    (selvage--close)
    (unless (or (selvage--seated server) (selvage--progress server) (selvage--buffers server))
      (setq selvage--connections (delq server selvage--connections))
      (let ((inhibit-message t) (message-log-max nil))
        (delete-process (jsonrpc--process server))
        (jsonrpc-shutdown server t)))))

(defun selvage--exiting ()
  "Let each server in a room send the last keystroke, and stop a room that it hosts."
  (dolist (server (cl-remove-if-not #'selvage--seated selvage--connections))
    (ignore-errors
      (dolist (buffer (selvage--buffers server)) (with-current-buffer buffer (selvage--flush)))
      ;; `jsonrpc-request' waits for ever if its timer's `throw' goes astray, and Emacs must exit.
      (let* ((deadline (+ (float-time) 5))
             (answered (lambda (&rest _) (setq deadline 0))))
        (jsonrpc-async-request server :shutdown nil :success-fn answered :error-fn answered)
        (while (and (< (float-time) deadline) (jsonrpc-running-p server))
          (accept-process-output nil 0.02))))))

(defun selvage--connect ()
  (let* ((project (project-current))
         (root (expand-file-name (if project (project-root project) default-directory))))
    (or (cl-find-if (lambda (server) (string-prefix-p (selvage--root server) root))
                    (cl-remove-if-not (lambda (server) (or (selvage--seated server) (equal root (selvage--root server))))
                                      selvage--connections))
        (selvage--start root))))

(defun selvage--start (root)
  (let* ((name (generate-new-buffer-name (format "selvage %s" root)))
         (default-directory (if (file-directory-p root) root "/"))
         (server
          (make-instance
           'selvage--connection :name name :root root
           :request-dispatcher #'selvage--handle :notification-dispatcher #'selvage--handle
           :on-shutdown #'selvage--stopped
           ;; Without a log: messages carry whole texts, and the link.
           (if (< emacs-major-version 30) :events-buffer-scrollback-size :events-buffer-config)
           (if (< emacs-major-version 30) 0 '(:size 0))
           :process (lambda ()
                      (make-process :name name :command selvage-command :connection-type 'pipe :noquery t
                                    :coding 'utf-8-emacs-unix
                                    :stderr (get-buffer-create (format "*%s stderr*" name)))))))
    (push server selvage--connections)
    (jsonrpc-async-request
     server :initialize
     `(:processId ,(emacs-pid) :rootUri ,(selvage--file-uri root) :clientInfo (:name "Emacs")
       :initializationOptions (:strictEdits t ,@selvage-options)
       :capabilities (:workspace (:applyEdit t :inlayHint (:refreshSupport t)) :window (:workDoneProgress t)))
     :timeout nil
     :success-fn (lambda (_)
                   (jsonrpc-notify server :initialized (make-hash-table))
                   (setf (selvage--ready server) t)
                   (dolist (buffer (selvage--buffers server)) (with-current-buffer buffer (selvage--flush)))))
    server))

(defun selvage--stopped (server)
  (dolist (buffer (selvage--buffers server)) (with-current-buffer buffer (selvage--forget)))
  (when (memq server selvage--connections)
    (setq selvage--connections (delq server selvage--connections))
    (message "Selvage stopped. M-x selvage-restart merges what you type meanwhile")))

;;;; From the server

(defun selvage--handle (server method params)
  (pcase method
    ('workspace/applyEdit (selvage--apply server (aref (plist-get (plist-get params :edit) :documentChanges) 0)))
    ('workspace/inlayHint/refresh (selvage--refresh server))
    ('window/showMessage (message "%s" (plist-get params :message)) nil)
    ('window/showDocument (selvage--show params))
    ('$/progress (setf (selvage--progress server) (plist-get (plist-get params :value) :message))
                 (force-mode-line-update t))))

(defun selvage--apply (server change)
  "Make an edit, unless the buffer has left the version that it is for."
  (let* ((document (plist-get change :textDocument))
         (buffer (cl-find (plist-get document :uri) (selvage--buffers server)
                          :test #'equal :key (lambda (buffer) (buffer-local-value 'selvage--uri buffer)))))
    (with-current-buffer (or buffer (current-buffer))
      (when buffer (selvage--flush))
      (if (not (and buffer (eql selvage--version (plist-get document :version))))
          '(:applied :json-false)
        (let ((edits (mapcar (lambda (edit)
                               (let ((range (plist-get edit :range)))
                                 (list (selvage--place (plist-get range :start))
                                       (selvage--place (plist-get range :end))
                                       (plist-get edit :newText))))
                             (plist-get change :edits)))
              (inhibit-read-only t) (inhibit-quit t) (create-lockfiles nil) deactivate-mark)
          (cl-letf (((symbol-function 'userlock--ask-user-about-supersession-threat) #'ignore))
            (save-excursion
              (save-restriction
                (widen)
                (atomic-change-group
                  (pcase-dolist (`(,start ,end ,text) (nreverse edits))
                    (goto-char start)
                    (delete-region start end)
                    (insert text)))))))
        (selvage--flush)
        '(:applied t)))))

(defun selvage--refresh (server)
  (setf (selvage--seated server) t)
  (dolist (buffer (selvage--buffers server))
    (with-current-buffer buffer
      (selvage--flush)
      (when selvage--uri
        (jsonrpc-async-request
         server :textDocument/inlayHint
         `(:textDocument (:uri ,selvage--uri)
           :range (:start (:line 0 :character 0) :end ,(selvage--position (1+ (buffer-size)))))
         :success-fn (lambda (hints)
                       (when (buffer-live-p buffer) (with-current-buffer buffer (selvage--draw hints)))))))))

(defun selvage--draw (hints)
  (save-restriction
    (widen)
    (remove-overlays nil nil 'selvage t)
    (seq-doseq (hint hints)
      (let* ((place (selvage--place (plist-get hint :position))) (overlay (make-overlay place place)))
        (overlay-put overlay 'selvage t)
        (overlay-put overlay 'after-string (propertize (plist-get hint :label) 'face 'highlight 'cursor t))))))

(defun selvage--show (params)
  (let* ((path (url-unhex-string (string-remove-prefix "file://" (plist-get params :uri)) t))
         (file (decode-coding-string path 'utf-8))
         ;; Following someone must not run what a file's local variables say.
         (buffer (or (find-buffer-visiting file) (let ((enable-local-variables :safe)) (find-file-noselect file)))))
    ;; The current buffer is not the user's here, so `minibufferp' would not tell.
    (unless (active-minibuffer-window)
      (pop-to-buffer-same-window buffer)
      (when-let* ((start (plist-get (plist-get params :selection) :start)))
        (goto-char (selvage--place start))))
    '(:success t)))

;;;; Commands

(defun selvage--ask (method params)
  (selvage--flush)
  (jsonrpc-request (or selvage--server (user-error "Selvage works in buffers that visit a file")) method params))

(defun selvage--run (command &rest arguments)
  (selvage--ask :workspace/executeCommand `(:command ,command :arguments ,(vconcat arguments))))

(defun selvage ()
  "Choose what to do in the room: go to someone, send the region and more."
  (interactive)
  (let* ((start (selvage--position (if (use-region-p) (region-beginning) (point))))
         (end (selvage--position (if (use-region-p) (region-end) (point))))
         (actions (selvage--ask :textDocument/codeAction
                                `(:textDocument (:uri ,selvage--uri) :range (:start ,start :end ,end)
                                  :context (:diagnostics []))))
         (choices (or (mapcar (lambda (action) (cons (plist-get action :title) (plist-get action :command))) actions)
                      (user-error "No room here; try M-x selvage-host or M-x selvage-join")))
         (command (cdr (assoc (completing-read "Do: " choices nil t) choices))))
    (apply #'selvage--run (plist-get command :command) (append (plist-get command :arguments) nil))))

(defun selvage-host () "Share this folder." (interactive) (selvage--run "selvage.host"))
(defun selvage-leave () "Leave the room." (interactive) (selvage--run "selvage.leave"))
(defun selvage-join (link) "Join the room at LINK." (interactive (list (read-passwd "Link: ")))
       (selvage--run "selvage.join" link))
(defun selvage-say (text) "Say TEXT to the room." (interactive "sSay: ") (selvage--run "selvage.say" text))
(defun selvage-undo () "Undo my last change only." (interactive) (selvage--run "selvage.undo" selvage--uri))
(defun selvage-redo () "Redo my last change." (interactive) (selvage--run "selvage.redo" selvage--uri))

(defun selvage-who ()
  "Say who last changed this line."
  (interactive)
  (let ((hover (selvage--ask :textDocument/hover
                             `(:textDocument (:uri ,selvage--uri) :position ,(selvage--position (point))))))
    (message "%s" (or (plist-get (plist-get hover :contents) :value) "Nobody has changed this line in the room"))))

(defun selvage-restart ()
  "Connect every file's buffer that is not connected."
  (interactive)
  (dolist (buffer (buffer-list)) (with-current-buffer buffer (selvage--open))))

(defun selvage--mode-line ()
  (when-let* ((progress (and selvage--server (selvage--progress selvage--server))))
    (format " [Selvage: %s]" (string-replace "%" "%%" progress))))

(dolist (hook '(find-file-hook after-revert-hook after-set-visited-file-name-hook)) (add-hook hook #'selvage--open))
(add-hook 'before-revert-hook #'selvage--close)
(add-hook 'kill-buffer-hook #'selvage--killing)
(add-hook 'kill-emacs-hook #'selvage--exiting)
(add-hook 'before-save-hook #'selvage--saving 90)
(add-hook 'after-save-hook #'selvage--saved)
(add-hook 'post-command-hook #'selvage--schedule)
(add-to-list 'mode-line-misc-info '(:eval (selvage--mode-line)))
(selvage-restart)

(provide 'selvage-lsp)
;;; selvage-lsp.el ends here
