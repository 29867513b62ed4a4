#include <offload.h>

MODULE_VARIABLE(uint32_t, counter) = 7;
MODULE_VARIABLE(uint32_t, table[4]) = {10, 20, 30, 40};

/* Stores the counter and then the table into values[..5]. */
KERNEL(read_globals, uint32_t *values) {
  ONE_ITEM {
    values[0] = MODULE(counter);
    for (int i = 0; i < 4; i++)
      values[1 + i] = MODULE(table)[i];
  }
}

static void add_to_table(uint64_t index, uint32_t amount) {
  ATOMIC_ADD(&MODULE(table)[index % 4], amount);
}

/* Item i of the grid adds `amount` to the counter and to table[i % 4]. */
KERNEL(update_globals, uint32_t amount) {
  EACH_ITEM (item) {
    ATOMIC_ADD(&MODULE(counter), amount);
    add_to_table(item.global.x, amount);
  }
}
