/* Every source, in the order of the records. Define SOURCE(descriptor) before including this. */
SOURCE(cpu_source)
