/* A panic exits from its hook and nothing prints a backtrace, so no stack is ever unwound. */
SECTIONS {
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .gcc_except_table .gcc_except_table.*) }
} INSERT AFTER .text;

/* Without those tables the unwinder, 46 KiB, could find no frame. A call that returns 0 says the same. */
_Unwind_Backtrace = sched_yield;
_Unwind_GetIP = sched_yield;
