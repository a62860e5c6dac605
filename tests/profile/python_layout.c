/* Prints the section of schemas/python/cpython.ini for the Python whose headers it is built with.
 * Without them, as under the linters, it prints nothing. */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#endif
#include <stddef.h>
#include <stdio.h>

#define SHOW(key, type, member) printf(#key " = %zu\n", offsetof(type, member))

int main(void)
{
#ifdef PY_MINOR_VERSION
    printf("[python 3.%d]\n", PY_MINOR_VERSION);
    SHOW(runtime_interpreter, _PyRuntimeState, interpreters.main);
    SHOW(thread_next, PyThreadState, next);
    SHOW(thread_id, PyThreadState, thread_id);
    SHOW(code_file, PyCodeObject, co_filename);
    SHOW(code_first_line, PyCodeObject, co_firstlineno);
    printf("ascii_text = %zu\n", sizeof(PyASCIIObject));
    printf("wide_text = %zu\n", sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION == 9
    SHOW(code_lines, PyCodeObject, co_lnotab);
#else
    SHOW(code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION < 11
    SHOW(interpreter_threads, PyInterpreterState, tstate_head);
    SHOW(thread_frame, PyThreadState, frame);
    SHOW(frame_caller, PyFrameObject, f_back);
    SHOW(frame_code, PyFrameObject, f_code);
    SHOW(frame_instruction, PyFrameObject, f_lasti);
    SHOW(code_name, PyCodeObject, co_name);
#else
    SHOW(frame_caller, _PyInterpreterFrame, previous);
    SHOW(code_name, PyCodeObject, co_qualname);
    SHOW(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11
    SHOW(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION > 11
    SHOW(frame_owner, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    SHOW(interpreter_threads, PyInterpreterState, threads.head);
    SHOW(thread_c_frame, PyThreadState, cframe);
    SHOW(thread_frame, _PyCFrame, current_frame);
    SHOW(frame_code, _PyInterpreterFrame, f_code);
    SHOW(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION > 12
    SHOW(runtime_threads_offset, _Py_DebugOffsets, interpreter_state.threads_head);
    SHOW(runtime_free_threaded, _Py_DebugOffsets, free_threaded);
    SHOW(thread_frame, PyThreadState, current_frame);
    SHOW(frame_code, _PyInterpreterFrame, f_executable);
    SHOW(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#endif
    return 0;
}
