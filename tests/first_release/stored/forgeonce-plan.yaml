version: 1
project: 01a2d735-6586-7f57-a678-bfc40ef18922
repository: http://forge.invalid/acme/shop
forge: gitlab
template: ./template
values:
  name: shop
  python: '3.10'
visibility: private
