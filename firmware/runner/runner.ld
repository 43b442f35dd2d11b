/* The build fills in each $$name from the board file. */
MEMORY {
    code : ORIGIN = $code_start, LENGTH = $code_size
    data : ORIGIN = $data_start, LENGTH = $data_size
    $more_memory
}

SECTIONS {
    .text : {
        kh_image = .;
        KEEP(*(.vectors))
        kh_identity = .;
        QUAD($identity)
        /* No code where Kinetis parts keep their security bytes. */
        FILL(0xFFFFFFFF)
        . = kh_image + 0x410;
        *(.text .text.*)
        *(.rodata .rodata.*)
        *(.ARM.extab .ARM.extab.*)
        . = ALIGN(4);
        kh_kernels = .;
        KEEP(*(.kh_kernels))
        kh_kernels_end = .;
    } > code
    .init_array : ALIGN(4) {
        kh_constructors = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        kh_constructors_end = .;
    } > code
    .ARM.exidx : {
        __exidx_start = .;
        *(.ARM.exidx .ARM.exidx.*)
        __exidx_end = .;
    } > code
    /* Loading the ELF would leave rubbish in a gap before .data, and spoil the checksum. */
    .padding : {
        BYTE(0)
        . = ALIGN(32);
    } > code

    /* Lowest, so that an overflow runs out of RAM rather than into variables. */
    .kernel_stack (NOLOAD) : {
        . += 256;
        kh_stack_limit = .;
        . = ALIGN(. + $stack_size, 32);
        kh_stack_top = .;
    } > data
    .data : ALIGN(32) {
        kh_data = .;
        *(.data .data.*)
        . = ALIGN(4);
        kh_data_end = .;
    } > data AT > code
    kh_data_image = LOADADDR(.data);
    kh_image_end = kh_data_image + SIZEOF(.data);
    /* Where the RAM below is the code's, a large frame would jump a small guard and land there. */
    kh_stack_guard = ORIGIN(code) + LENGTH(code) == ORIGIN(data)
        ? MAX(ALIGN(kh_image_end, 32), ORIGIN(data) - 16K) : ADDR(.kernel_stack);
    .bss (NOLOAD) : {
        kh_bss = .;
        *(.bss .bss.* COMMON)
        kh_bss_end = .;
    } > data AT > data
    .noinit (NOLOAD) : { *(.noinit) } > data
    .kh_rings (NOLOAD) : { *(.kh_rings) } > $rings_memory
    .main_stack (NOLOAD) : {
        . = ALIGN(. + 1024, 32);
        kh_main_stack_top = .;
        kh_arena = .;
    } > data
    kh_arena_end = (ORIGIN(data) + LENGTH(data)) & ~31;
}
