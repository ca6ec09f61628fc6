# `make` builds ./classify and libpwcmoe.a.
# `make libpwcmoe_update.a` builds the check of signed updates.
# `make cortex-m4.elf` builds the example for a board, and `make qemu` runs it on queries.txt.
CFLAGS ?= -O3
WARNINGS := -std=c99 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla
SOURCES := $(wildcard src/*.c)
HEADERS := $(wildcard src/*.h)
UPDATE := $(patsubst %.c,%.o,$(wildcard update/*.c update/monocypher/*.c))
BOARD := arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16
BOARD_FLAGS ?= -O2
BOARD_MAIN ?= cortex-m4/main.c

.PHONY: qemu clean

classify: classify.c libpwcmoe.a
	$(CC) $(WARNINGS) $(CFLAGS) -Isrc $^ $(LDFLAGS) -o $@

libpwcmoe.a: $(SOURCES:.c=.o)
	$(RM) $@
	$(AR) rcs $@ $^

libpwcmoe_update.a: $(UPDATE)
	$(RM) $@
	$(AR) rcs $@ $^

update/monocypher/%.o: update/monocypher/%.c
	$(CC) -std=c99 $(CFLAGS) -c $< -o $@

update/%.o: update/%.c $(HEADERS) $(wildcard update/*.h)
	$(CC) $(WARNINGS) $(CFLAGS) -Isrc -Iupdate/monocypher -c $< -o $@

%.o: %.c $(HEADERS)
	$(CC) $(WARNINGS) $(CFLAGS) -c $< -o $@

cortex-m4.elf: $(BOARD_MAIN) cortex-m4/start.c cortex-m4/model.S cortex-m4/board.ld model.bin $(SOURCES) $(HEADERS)
	$(BOARD) $(WARNINGS) $(BOARD_FLAGS) -Isrc $(filter %.c %.S,$^) -T cortex-m4/board.ld \
	  -nostartfiles --specs=nano.specs --specs=rdimon.specs -Wl,--gc-sections -o $@

qemu: cortex-m4.elf
	@qemu-system-arm -machine mps2-an386 -nographic -monitor none -serial none \
	  -semihosting -icount shift=0 -kernel $<

clean:
	rm -f classify libpwcmoe.a libpwcmoe_update.a cortex-m4.elf src/*.o $(UPDATE)
