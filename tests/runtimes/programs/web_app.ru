# A service that renders a page for each request. /leak also keeps a string.
require 'sinatra/base'

class Shop < Sinatra::Base
  SEEN = []

  def render_page(number) = Array.new(200) { |row| "<li>#{number} #{row}</li>" }.join

  def remember(number)
    SEEN << 'x' * 50_000 + number.to_s
  end

  get('/') { render_page(1) }
  get('/leak') { render_page(remember(2).size) && Process.pid.to_s }
end

run Shop
