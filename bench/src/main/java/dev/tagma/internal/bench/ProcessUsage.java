package dev.tagma.internal.bench;

import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The CPU time and the resident memory that a process has used. */
public record ProcessUsage(Duration cpu, long residentBytes, long peakResidentBytes) {
  /** Reads a process's usage so far. The resident memory is 0 on a system without {@code /proc}. */
  public static ProcessUsage of(ProcessHandle process) throws IOException {
    Duration cpu = process
        .info()
        .totalCpuDuration()
        .orElseThrow(() -> new FatalException(
            "the CPU time of process " + process.pid() + " cannot be read; has it ended?"));
    Path file = Path.of("/proc", Long.toString(process.pid()), "status");
    String status = Files.exists(file) ? Files.readString(file) : "";
    return new ProcessUsage(cpu, bytes(status, "VmRSS"), bytes(status, "VmHWM"));
  }

  private static long bytes(String status, String field) {
    Matcher kilobytes = Pattern.compile(field + ":\\s*(\\d+) kB").matcher(status);
    return kilobytes.find() ? Long.parseLong(kilobytes.group(1)) << 10 : 0;
  }

  /**
   * Returns the CPU time used since an earlier reading, together with this reading's resident
   * memory.
   */
  public ProcessUsage since(ProcessUsage earlier) {
    return new ProcessUsage(cpu.minus(earlier.cpu), residentBytes, peakResidentBytes);
  }
}
