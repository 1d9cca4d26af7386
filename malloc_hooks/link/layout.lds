/* Keeps what every process touches on as few pages as it can. A short process
 * pays more for our page faults than for our instructions, and the kernel maps
 * code 64 KiB at a time.
 *
 * Nothing depends on this order but speed. What no rule names stays in .text,
 * with the hooks and start-up. */

SECTIONS {
  /* The little that start-up needs of the parts below. */
  .text.starting : {
    *(.text._ZN8heapsift*Initialize*)
    *libattach.lo:request*(.text .text.*)
    *libtables.a:(.text.*HeaderFields*Set* .text.*HeapTables*totals*
                  .text.*Records*Reserve* .text.*Records*Publish*)
    *libledger.a:record_log*(.text .text.*)
    *libformat.a:header*(.text.*DecodeTotals*)
    *libunwind.a:unwinder*(.text .text.*)
    *libunwind.a:object_locator*(.text .text.*)
  }
} INSERT BEFORE .text;

SECTIONS {
  /* What a process needs from its first sample on. */
  .text.sampling : {
    *libtables.a:(.text .text.*)
    *libledger.a:(.text .text.*)
    *libformat.a:(.text .text.*)
    *libstacks.a:(.text .text.*)
    *libunwind.a:(.text .text.*)
    *libcore.a:(.text .text.*)
  }
  /* What it needs only for a feature, a runtime or another allocator. */
  .text.rare : {
    *libreaders.a:(.text .text.*)
    *libhooks.lo:own_functions*(.text .text.*)
    *libattach.lo:(.text .text.*)
    *libfailures.a:(.text .text.*)
    *libreports.a:(.text .text.*)
    *libencoders.a:(.text .text.*)
    *libnames.a:(.text .text.*)
    *libsnapshot.a:(.text .text.*)
    *libabsl_*.a:(.text .text.*)
  }
} INSERT AFTER .rodata;

SECTIONS {
  /* Last, since most of its rows are for other allocators. */
  .originals (NOLOAD) : { *(.bss.*originals*) }
  /* See base/sparse.h. */
  .sparse (NOLOAD) : { *(.bss.sparse) }
} INSERT AFTER .bss;
