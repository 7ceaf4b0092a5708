package dev.tagma.internal.bench;

import dev.tagma.internal.util.Halt;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a process has used of the machine. */
public record Usage(Duration cpu, long residentBytes) {
  private static final Pattern RESIDENT = Pattern.compile("VmRSS:\\s*(\\d+) kB");

  /** Reads it now. The memory is 0 where the system has no {@code /proc}. */
  public static Usage of(ProcessHandle process) throws IOException {
    Duration cpu = process
        .info()
        .totalCpuDuration()
        .orElseThrow(() -> new Halt(
            "the CPU time of process " + process.pid() + " cannot be read; has it ended?"));
    Path status = Path.of("/proc", Long.toString(process.pid()), "status");
    Matcher resident = RESIDENT.matcher(Files.exists(status) ? Files.readString(status) : "");
    return new Usage(cpu, resident.find() ? Long.parseLong(resident.group(1)) << 10 : 0);
  }

  /** Returns the CPU time since an earlier reading, with the memory of this one. */
  public Usage since(Usage earlier) {
    return new Usage(cpu.minus(earlier.cpu), residentBytes);
  }
}
