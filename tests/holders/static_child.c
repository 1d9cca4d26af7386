/* No preload can reach it. */

int main(void) { return 0; }
