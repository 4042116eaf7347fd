/* A panic exits from its hook and nothing prints a backtrace, so no stack is ever unwound. */
SECTIONS {
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .gcc_except_table .gcc_except_table.*) }
} INSERT AFTER .text;
