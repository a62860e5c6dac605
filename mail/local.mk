# A program that links it also needs render/librender.la.
noinst_LTLIBRARIES += mail/libmail.la
mail_libmail_la_LIBADD = serve/libroles.la
mail_libmail_la_SOURCES =
mail_libmail_la_SOURCES += mail/config.c mail/config.h
mail_libmail_la_SOURCES += mail/coordinators.c
mail_libmail_la_SOURCES += mail/digest.c
mail_libmail_la_SOURCES += mail/message.c mail/message.h
mail_libmail_la_SOURCES += mail/notify.c mail/notify.h
mail_libmail_la_SOURCES += mail/state.c mail/state.h
mail_libmail_la_SOURCES += mail/template.c mail/template.h
mail_libmail_la_SOURCES += mail/warning.c
