# Works every part of Ruby that changes its frames or moves its objects, round
# after round, for ARGV[0] seconds. Each round has the same result, so the
# output does not depend on how many there are. Any Ruby from 2.3 on runs it,
# with the features that it has.
require 'digest'
require 'rbconfig'

Warning[:experimental] = false if defined?(Ractor)
COMPACTS = GC.respond_to?(:compact)

class Record
  def initialize(number)
    @text = "record #{number} " * (1 + number % 40)
    @parts = Array.new(number % 9) { |part| { part: part } }
  end

  def weight
    @text.size + @parts.size
  end
end

def churn(count)
  Array.new(count) { |number| Record.new(number) }.map(&:weight).inject(:+)
end

def descend(depth, &work)
  depth.zero? ? yield : [depth].map { descend(depth - 1, &work) }.first
end

def in_fibers
  fibers = Array.new(8) do |number|
    Fiber.new { loop { Fiber.yield(descend(number) { churn(40) }) } }
  end
  numbers = Enumerator.new { |out| 20.times { |n| out << churn(n + 1) } }
  Array.new(5) { fibers.map(&:resume) } + Array.new(20) { numbers.next }
end

# Its code is soon freed, and other code gets the addresses.
def in_generated_code
  Array.new(60) do |number|
    source = "Class.new { def m#{number}; churn(#{number + 1}); end }"
    eval(source, binding, "made_#{number}.rb", number - 3).new.send("m#{number}")
  end
end

def in_handlers
  Array.new(30) do |number|
    catch(:done) do
      begin
        descend(number) { raise ArgumentError, 'x' * 2000 }
      rescue ArgumentError => error
        throw :done, error.message.size + churn(5)
      ensure
        churn(5)
      end
    end
  end
end

def to_the_end_of_the_stack
  # Older ones may crash of it.
  return if RUBY_VERSION < '3'

  overflow = ->(depth) { ('x' * 700 if (depth % 500).zero?) || 0; overflow.call(depth + 1) }
  overflow.call(0)
rescue SystemStackError
  :overflowed
end

# opendir allocates after the interpreter's lock has been released. It also
# reads the path then, which is long so that it lies in no page of objects.
def without_the_lock
  path = "/#{'./' * 500}"
  Array.new(400) { descend(3) { Dir.open(path).close } }
end

def in_threads
  work = %i[in_fibers in_generated_code in_handlers without_the_lock without_the_lock]
  threads = work.map { |name| Thread.new { send(name) } }
  Thread.new { loop { churn(20) && Thread.pass } }.tap { sleep 0.01 }.kill.join
  2.times { GC.compact && Thread.pass } if COMPACTS
  threads.map(&:value)
end

def in_signal_handler
  result = nil
  trap('USR1') { result = churn(50) }
  Process.kill('USR1', Process.pid)
  Thread.pass until result
  result
end

def in_ractors
  return unless defined?(Ractor)

  ractors = Array.new(3) { |number| Ractor.new(number) { |n| descend(n) { churn(1500) } } }
  [churn(1500), ractors.map { |one| one.respond_to?(:value) ? one.value : one.take }]
end

# Its threads, fibers and finalizers are still there when it shuts down.
def in_child
  reader, writer = IO.pipe
  child = fork do
    writer.write(yield.inspect)
    ObjectSpace.define_finalizer(Object.new, proc { churn(20) })
    Thread.new { loop { churn(20) } }
    Fiber.new { Fiber.yield }.resume
    at_exit { churn(20) }
  end
  writer.close
  [reader.read, Process.wait2(child).last.to_i].tap { reader.close }
end

def in_new_interpreter
  [IO.popen([RbConfig.ruby, '--disable-gems', '-rset', '-e', 'p Set[1, 2].size'], &:read), $?.to_i]
end

def one_round
  GC.auto_compact = true if GC.respond_to?(:auto_compact=)
  results = [in_threads, descend(150) { churn(100) }, in_signal_handler, to_the_end_of_the_stack]
  results << in_child { in_threads }
  GC.auto_compact = false if GC.respond_to?(:auto_compact=)
  # A process that has had a Ractor never leaves that mode.
  results << in_child { [in_ractors, (true if COMPACTS && GC.compact), in_ractors] }
  results << in_new_interpreter
  [Digest::MD5.hexdigest(results.inspect), results.last(3).map(&:last)]
end

finish = Time.now + Float(ARGV[0])
seen = [one_round]
seen |= [one_round] while Time.now < finish
seen.each { |result| p result }
